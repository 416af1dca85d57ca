import type { Writable } from 'node:stream';

/** A line that has grown to this length is passed on unfinished, so that memory stays bounded. */
const LONGEST_LINE = 1 << 20;

/** Whether a write failed because a pipe's reader has ended or a terminal was closed. */
export function isReaderGone(error: NodeJS.ErrnoException, output: Writable): boolean {
  return error.code === 'EPIPE' || (error.code === 'EIO' && 'isTTY' in output);
}

/** Passes on a rank's output in whole lines, each with a prefix. Its bytes stay as they are. */
export class LineWriter {
  /** In Latin-1, which has one character for each byte. */
  #unfinished = '';

  constructor(
    readonly output: Writable,
    readonly rank: number,
    /** Once the rank has been told to stop, an output that has stalled is not waited for. */
    readonly stop: AbortSignal,
  ) {}

  /** Resolves when the output has taken the lines, so that a slow reader slows the rank. */
  async write(bytes: Buffer): Promise<void> {
    const lines = (this.#unfinished + bytes.toString('latin1')).split('\n');
    const isTooLong = lines[lines.length - 1].length >= LONGEST_LINE;
    this.#unfinished = isTooLong ? '' : (lines.pop() as string);
    if (lines.length === 0) return;
    const text = lines.map((line) => `[rank ${this.rank}] ${line}\n`).join('');
    await this.#send(Buffer.from(text, 'latin1'));
  }

  async end(): Promise<void> {
    if (this.#unfinished) await this.write(Buffer.from('\n'));
  }

  #send(bytes: Buffer): Promise<void> {
    const { output, stop } = this;
    return new Promise((resolve) => {
      const goOn = (): void => {
        stop.removeEventListener('abort', goOn);
        resolve();
      };
      stop.addEventListener('abort', goOn);
      if (stop.aborted) setTimeout(goOn);
      output.write(bytes, (error) => {
        // Ctrl-C ends `tee` too. Unheard, the error would end us, and the ranks while they save.
        const isUnheard = output.listenerCount('error') === 0;
        if (error && isReaderGone(error, output) && isUnheard) output.once('error', () => {});
        goOn();
      });
    });
  }
}
