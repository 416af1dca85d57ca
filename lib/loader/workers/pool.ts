import { DogearError, warn } from '../../errors.js';
import { isWorker } from '../host/identity.js';
import type { Request } from '../messages.js';
import type { LoaderSettings } from '../settings.js';
import { Worker, type Listener } from './worker.js';

/** The least time that `timeoutMs` leaves a worker to start and to import the dataset. */
const START_MILLIS = 60_000;

/** Starts workers when they are first needed, and replaces those that die or fall silent. */
export class Pool {
  readonly #workers = new Map<number, Worker>();
  /** For each worker, how often it was replaced since the last batch. */
  readonly #restarts = new Map<number, number>();
  readonly #waits = new Map<number, { news: Promise<void>; end(): void }>();
  #feeds = 0;
  #closing: Promise<void> | undefined;
  readonly #onAbort = (): void => void this.close();

  constructor(readonly settings: LoaderSettings) {
    if (settings.workers > 0 && isWorker()) {
      const problem =
        "A dataset's module makes a DataLoader with workers, and so would each of those.";
      const advice =
        'Define the dataset in a module of its own, apart from the program that reads it.';
      throw new DogearError('INVALID_DATASET', `${problem} ${advice}`);
    }
    settings.signal?.addEventListener('abort', this.#onAbort, { once: true });
  }

  get isClosed(): boolean {
    return this.#closing !== undefined;
  }

  /** Makes way for a new feed on a worker. It throws if the worker cannot be kept running. */
  connect(index: number, listener: Listener): { id: number; post(request: Request): void } {
    const worker = this.#running(index);
    const id = this.#feeds++;
    worker.listeners.set(id, listener);
    return { id, post: (request) => worker.post(request) };
  }

  /** Resolves once the worker speaks or ends. Only meanwhile does it keep the program alive. */
  waitFor(index: number): Promise<void> {
    const wait = this.#waits.get(index);
    if (wait) return wait.news;
    const worker = this.#running(index);
    const stopTimer = this.#watch(worker);
    worker.link.keepAlive(true);
    let end = (): void => {};
    const news = new Promise<void>((resolve) => {
      end = (): void => {
        this.#waits.delete(index);
        stopTimer();
        worker.link.keepAlive(false);
        resolve();
      };
    });
    this.#waits.set(index, { news, end });
    return news;
  }

  wake(): void {
    for (const { end } of this.#waits.values()) end();
  }

  forgiveRestarts(): void {
    if (this.#restarts.size > 0) this.#restarts.clear();
  }

  close(): Promise<void> {
    this.settings.signal?.removeEventListener('abort', this.#onAbort);
    return (this.#closing ??= this.#closeWorkers());
  }

  async #closeWorkers(): Promise<void> {
    this.wake();
    await Promise.all(Array.from(this.#workers.values(), (worker) => worker.close()));
  }

  #running(index: number): Worker {
    const last = this.#workers.get(index);
    if (last && !last.end) return last;
    this.#workers.delete(index);
    if (last?.end) this.#allowRestart(index, last.end);
    const worker = new Worker(this.settings, () => this.#waits.get(index)?.end());
    this.#workers.set(index, worker);
    return worker;
  }

  #allowRestart(index: number, { how, cause, error }: NonNullable<Worker['end']>): void {
    if (error !== undefined) throw error;
    const restarts = this.#restarts.get(index) ?? 0;
    if (restarts < this.settings.maxRestarts) {
      this.#restarts.set(index, restarts + 1);
      const message = `Worker ${index} ${how}. Another goes on in its place.`;
      return warn('WORKER_REPLACED', message, (cause as Error | undefined)?.stack);
    }
    this.#restarts.clear();
    const problem = `Worker ${index} ${how}, after ${restarts} restart(s) that gave no batch.`;
    const advice = 'Look for the cause in the rows that come next. stateDict() is still good.';
    throw new DogearError('WORKER_DIED', `${problem} ${advice}`, { cause });
  }

  /** Kills a worker that stays silent. Returns a function that calls this off. */
  #watch(worker: Worker): () => void {
    const { timeoutMs } = this.settings;
    if (timeoutMs === undefined) return () => {};
    const millis = worker.ready ? timeoutMs : Math.max(timeoutMs, START_MILLIS);
    let kill: NodeJS.Immediate | undefined;
    // If this thread was the busy one, an answer is waiting, and is read before an immediate runs.
    const timer = setTimeout(() => {
      kill = setImmediate(() => worker.kill(`was silent for ${millis} ms`));
    }, millis);
    return () => {
      clearTimeout(timer);
      clearImmediate(kill);
    };
  }
}
