import { clearLine, cursorTo } from 'node:readline';

/**
 * What `onProgress` gets. The counts are of input rows, over all runs. Those of other ranks are as
 * of the last commit.
 *
 * @example
 * onProgress: ({ rows, secondsLeft }) => console.log(rows, secondsLeft)
 */
export interface JobProgress {
  /** The rows whose calls have succeeded. */
  rows: number;
  /** The rows that are set aside. */
  failed: number;
  /** The broken rows that sources have left out. */
  skipped: number;
  /** How many of `rows` and `failed` are published. */
  committed: number;
  /** How many rows are still to do, if the input can tell. For files it is an estimate. */
  remaining: number | undefined;
  /** The rate in this run. */
  rowsPerSecond: number;
  /** An estimate, if `remaining` is known. */
  secondsLeft: number | undefined;
}

const LINE_EVERY_MS = 30_000;
const BAR_EVERY_MS = 100;

/** Shows a bar on a terminal, and a line now and then anywhere else. */
export class Display {
  #barAt: number | undefined;
  #lineAt = Date.now();

  constructor(readonly stream: NodeJS.WriteStream) {}

  update(progress: JobProgress): void {
    if (this.stream.isTTY) return this.#draw(progress);
    if (Math.abs(Date.now() - this.#lineAt) < LINE_EVERY_MS) return;
    this.#lineAt = Date.now();
    this.stream.write(`${toLine(progress)}\n`);
  }

  close(progress: JobProgress, ending: string): void {
    if (this.#barAt !== undefined) this.#replaceLine('');
    this.stream.write(`${ending}: ${toLine({ ...progress, secondsLeft: undefined })}\n`);
  }

  #draw(progress: JobProgress): void {
    if (Math.abs(Date.now() - (this.#barAt ?? -Infinity)) < BAR_EVERY_MS) return;
    this.#barAt = Date.now();
    // A line that wraps could not be replaced.
    this.#replaceLine(
      (toBar(progress) + toLine(progress)).slice(0, (this.stream.columns || 80) - 1),
    );
  }

  /** It changes no mode of the terminal, which a kill would leave behind. */
  #replaceLine(text: string): void {
    cursorTo(this.stream, 0);
    this.stream.write(text);
    clearLine(this.stream, 1);
  }
}

function toBar({ rows, failed, remaining }: JobProgress): string {
  if (remaining === undefined) return '';
  const share = remaining === 0 ? 1 : (rows + failed) / (rows + failed + remaining);
  return `${'█'.repeat(20 * share).padEnd(20, '░')} ${Math.floor(100 * share)}%, `;
}

function toLine({ rows, failed, skipped, rowsPerSecond, secondsLeft }: JobProgress): string {
  const parts = [
    `${toCount(rows)} rows`,
    failed > 0 && `${toCount(failed)} failed`,
    skipped > 0 && `${toCount(skipped)} skipped`,
    `${toCount(rowsPerSecond)} rows/s`,
    secondsLeft !== undefined && `${toClock(Math.ceil(secondsLeft))} left`,
  ];
  return parts.filter(Boolean).join(', ');
}

export function toCount(value: number): string {
  return value.toLocaleString('en-US', { maximumFractionDigits: value < 10 ? 1 : 0 });
}

export function toClock(seconds: number): string {
  const pad = (value: number): string => String(Math.floor(value) % 60).padStart(2, '0');
  return `${Math.floor(seconds / 3600)}:${pad(seconds / 60)}:${pad(seconds)}`;
}
