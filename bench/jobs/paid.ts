/** Paid calls: a job and a p-queue script, each against its own simulated service. */
import { spawn } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { readNouns } from '../../examples/label/nouns.js';
import { SimulatedService, tokensOf } from '../../examples/label/service.js';
import { atLeast, atMost, figure, printTable } from '../report.js';
import type { Assignment } from './labeller.js';
import type { Sizes } from './speed.js';

const LABELLER = fileURLToPath(new URL('labeller.js', import.meta.url));
const ROWS_PER_SECOND = 50;
const LATENCY_MS = 60;
/** It outlasts the job's retries. */
const OUTAGE_MS = 5000;

interface Entrant {
  program: Assignment['program'];
  worldSize: number;
  knowsLimit: boolean;
  /** Sent twice, after which the program is started again. */
  signal?: 'SIGKILL' | 'SIGTERM';
}

const ENTRANTS: Entrant[] = [
  { program: 'runJob', worldSize: 1, knowsLimit: true, signal: 'SIGKILL' },
  { program: 'runJob', worldSize: 2, knowsLimit: true, signal: 'SIGKILL' },
  { program: 'p-queue', worldSize: 1, knowsLimit: true, signal: 'SIGKILL' },
  { program: 'runJob', worldSize: 1, knowsLimit: true, signal: 'SIGTERM' },
  { program: 'runJob', worldSize: 1, knowsLimit: false },
  { program: 'p-queue', worldSize: 1, knowsLimit: false },
];

/** No labeller outlives the benchmark. */
const ended = new AbortController();
setMaxListeners(0, ended.signal);
process.on('exit', () => ended.abort());

const isBad = (id: number): boolean => id % 116 === 7;
const isSlow = (id: number): boolean => id % 100 === 50;

/** Runs one entrant to its end, and keeps the service's books. */
class Trial {
  /** The good calls that the service took on, but for those that it left hanging. */
  #paid = 0;
  #tokens = 0;
  /** The time from each start's first call to its last. */
  #activeMs = -OUTAGE_MS;
  #lastCallAt: number | undefined;
  /** When the recent calls will be answered. */
  readonly #answerTimes: number[] = [];
  readonly #hung = new Set<number>();
  /** What the kills may repeat: the calls in flight, and half a second of finished ones. */
  #allowedRepeats = 0;
  #onCall = (): void => {};

  constructor(
    readonly entrant: Entrant,
    readonly texts: string[],
    readonly input: string,
    readonly folder: string,
  ) {}

  async run(): Promise<Record<string, string>> {
    const { entrant, texts, input, folder } = this;
    const { program, worldSize, knowsLimit, signal } = entrant;
    const meanTokens = texts.reduce((sum, text) => sum + tokensOf(text), 0) / texts.length;
    const tokensPerMinute = 60 * ROWS_PER_SECOND * meanTokens;
    const limits = { tokensPerMinute, requestsPerMinute: 2 * 60 * ROWS_PER_SECOND };
    await using service = await SimulatedService.start({
      ...limits,
      isBad: (text) => isBad(parseInt(text)),
      latencyMs: (text) => this.#answer(parseInt(text)),
      onAccepted: (text) => this.#accept(text),
    });
    const limit = knowsLimit ? { ...limits, rowsPerSecond: ROWS_PER_SECOND } : undefined;
    const start = (): ReturnType<typeof spawn>[] =>
      Array.from({ length: worldSize }, (_, rank) => {
        const task: Assignment = {
          program,
          url: service.url,
          input,
          folder,
          rank,
          worldSize,
          limit,
        };
        const options = { stdio: 'inherit', signal: ended.signal, killSignal: 'SIGKILL' } as const;
        return spawn(process.execPath, [LABELLER, JSON.stringify(task)], options);
      });

    let children = start();
    for (const share of signal ? [0.2, 0.4] : []) {
      await this.#reach(share);
      const since = performance.now() - 500;
      if (signal === 'SIGKILL')
        this.#allowedRepeats += this.#answerTimes.filter((at) => at > since).length;
      for (const child of children) child.kill(signal);
      await Promise.all(children.map((child) => once(child, 'exit')));
      this.#lastCallAt = undefined;
      children = start();
    }
    const ending = Promise.all(children.map((child) => once(child, 'exit')));
    await this.#reach(0.55);
    service.isDown = true;
    await setTimeout(OUTAGE_MS);
    service.isDown = false;
    await ending;

    const isJob = program === 'runJob';
    const repeats = this.#paid - this.#checkOutput();
    const share = this.#tokens / ((tokensPerMinute * this.#activeMs) / 60_000);
    return {
      Program: worldSize > 1 ? `${program}, ${worldSize} ranks` : program,
      Limit: knowsLimit ? 'given' : 'not given',
      Stops: signal ? `2 × ${signal}` : 'none',
      'Of the allowed rate': atLeast(share, isJob ? (knowsLimit ? 0.95 : 0.85) : undefined),
      'Calls repeated': isJob ? atMost(repeats, this.#allowedRepeats) : figure(repeats),
      '429s': figure(service.refusals),
    };
  }

  #accept(text: string): void {
    const now = performance.now();
    this.#activeMs += now - (this.#lastCallAt ?? now);
    this.#lastCallAt = now;
    this.#tokens += tokensOf(text);
  }

  /** Some rows hang once. None of the last do, since the wait for those would not show a rate. */
  #answer(id: number): number {
    const hangs = id % 200 === 99 && id < 0.75 * this.texts.length && !this.#hung.has(id);
    if (hangs) return (this.#hung.add(id), Infinity);
    const ms = LATENCY_MS * (isSlow(id) ? 50 : 1);
    this.#paid++;
    this.#answerTimes.push(performance.now() + ms);
    this.#onCall();
    return ms;
  }

  #reach(share: number): Promise<void> {
    return new Promise((resolve) => {
      this.#onCall = () => void (this.#paid >= share * this.texts.length && resolve());
    });
  }

  /** Returns how many good rows there are, all of which must be in the output once. */
  #checkOutput(): number {
    const output = join(this.folder, 'output');
    const ids = readdirSync(output)
      .filter((name) => name.endsWith('.jsonl'))
      .flatMap((name) => readFileSync(join(output, name), 'utf8').trim().split('\n'))
      .map((line) => JSON.parse(line).id);
    const good = this.texts.filter((_, id) => !isBad(id)).length;
    if (ids.length === good && new Set(ids).size === good) return good;
    throw new Error(`${this.entrant.program} wrote ${ids.length} results for ${good} good rows.`);
  }
}

/** The entrants mostly wait, so they run side by side. */
export async function paidCalls(root: string, { scaled }: Sizes): Promise<void> {
  const texts = readNouns(scaled(5000)).map(({ text }, id) => `${id} ${text}`);
  const input = join(root, 'input.jsonl');
  writeFileSync(input, texts.map((text, id) => `${JSON.stringify({ id, text })}\n`).join(''));
  const trials = ENTRANTS.map(
    (each) => new Trial(each, texts, input, mkdtempSync(join(root, 'run'))),
  );
  const title = `${figure(texts.length)} paid calls, at a token limit of ${ROWS_PER_SECOND} rows a second`;
  printTable(title, await Promise.all(trials.map((trial) => trial.run())));
}
