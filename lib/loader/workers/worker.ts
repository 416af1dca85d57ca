import { DogearError } from '../../errors.js';
import type { News, Reply, Request } from '../messages.js';
import { copyArgs, Packer } from '../parcel.js';
import type { LoaderSettings } from '../settings.js';
import { startInline } from './inline.js';
import { startProcess } from './process.js';
import { startThread } from './thread.js';
import type { Exit, Link } from './link.js';

/** How long datasets get to clean up, and then how long a killed worker gets to be gone. */
const GRACE_MILLIS = 2000;

/**
 * About what an idle worker takes. V8 does not see that memory, so it might never trouble to collect
 * a loader that was dropped. It does count an ArrayBuffer, which takes none until it is written to.
 */
const WORKER_BYTES = 16 * 2 ** 20;

export interface Listener {
  onNews(news: News): void;
  onLoss(): void;
}

/** One worker from its start to its end, with the feeds that it hosts. */
export class Worker {
  /** It has loaded the dataset's module. */
  ready = false;
  /** How it ended. With `error`, another worker would only fail in the same way. */
  end: (Exit & { error?: unknown }) | undefined;
  readonly listeners = new Map<number, Listener>();
  readonly link: Link;
  ballast: ArrayBuffer | undefined;
  readonly #gone: Promise<void>;
  /** Held back until it is ready, so that an exit before then can only be the module's doing. */
  readonly #backlog: Request[] = [];

  constructor(
    settings: LoaderSettings,
    readonly onChange: () => void,
  ) {
    const { module, seed, shuffle, workers, mode } = settings;
    const start = workers === 0 ? startInline : mode === 'thread' ? startThread : startProcess;
    if (workers > 0) this.ballast = new ArrayBuffer(WORKER_BYTES);
    let onGone: () => void;
    this.#gone = new Promise((resolve) => (onGone = resolve));
    this.link = start(settings, {
      onReply: (reply) => this.#onReply(reply),
      onExit: (exit) => {
        this.#finish(this.ready || exit.killed ? exit : { ...exit, error: unloadable(exit) });
        onGone();
      },
    });
    const packer = new Packer();
    const args = copyArgs(settings.args, packer.copyBinary);
    this.link.post({ type: 'setup', setup: { module, args, seed, shuffle } }, packer.finish());
  }

  post(request: Request): void {
    if (request.type === 'close') this.listeners.delete(request.feed);
    if (this.end) return;
    if (this.ready) this.link.post(request);
    else this.#backlog.push(request);
  }

  kill(how: string, error?: unknown): void {
    this.#finish({ how, error });
    this.link.kill();
  }

  async close(): Promise<void> {
    if (this.ready && !this.end) {
      this.post({ type: 'exit' });
      if (await this.#isGoneSoon()) return;
    }
    this.kill('was closed');
    await this.#isGoneSoon(); // A thread cannot be ended in the middle of a native call.
  }

  #isGoneSoon(): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, GRACE_MILLIS, false);
      void this.#gone.then(() => resolve(true)).finally(() => clearTimeout(timer));
    });
  }

  #onReply(reply: Reply): void {
    if (this.end) return;
    if (reply.type === 'unloadable') return this.kill('could not load the dataset', reply.error);
    if (reply.type === 'ready') {
      this.ready = true;
      for (const request of this.#backlog.splice(0)) this.post(request);
    } else {
      this.listeners.get(reply.feed)?.onNews(reply);
    }
    this.onChange();
  }

  #finish(end: Worker['end']): void {
    if (this.end) return;
    this.end = end;
    this.ballast = undefined;
    for (const listener of this.listeners.values()) listener.onLoss();
    this.onChange();
  }
}

function unloadable({ how, cause }: Exit): DogearError {
  const advice = "Check what the dataset's module does when it is imported.";
  const message = `A worker ${how} before it had loaded the dataset. ${advice}`;
  return new DogearError('WORKER_DIED', message, { cause });
}
