import { createWebSocketStream, type WebSocket } from 'ws';
import { warn } from '../../errors.js';
import type { LineWriter } from '../lines.js';
import { pause } from '../pause.js';
import type { RayClient } from './client.js';

const RECONNECT_MS = 2000;
/** Once the job is over, a silence this long means that its node will not send the rest. */
const SILENCE_MS = 10_000;

/** Follows a job's log. Ray replays it from the start on each connection, and closes at its end. */
export class JobLog {
  readonly #finishing = new AbortController();
  readonly #following: Promise<boolean>;
  #socket: WebSocket | undefined;
  #written = 0;
  #heardAt = 0;

  constructor(
    readonly client: RayClient,
    readonly id: string,
    readonly lines: LineWriter,
  ) {
    this.#following = this.#follow();
  }

  /** Passes on the rest. If the job has not ended, there is no end to wait for. */
  async finish(hasEnded: boolean): Promise<void> {
    this.#finishing.abort(hasEnded);
    this.#heardAt = Math.max(this.#heardAt, performance.now());
    const giveUp = (): unknown =>
      (!hasEnded || performance.now() - this.#heardAt > SILENCE_MS) && this.#socket?.terminate();
    const timer = setInterval(giveUp, 100);
    const isWhole = await this.#following.finally(() => clearInterval(timer));
    await this.lines.end();
    if (hasEnded && !isWhole) {
      const problem = `Ray did not send the end of rank ${this.lines.rank}'s output.`;
      warn('OUTPUT_CUT', `${problem} If its node is up, see: ray job logs ${this.id}`);
    }
  }

  /** Gives whether the log came to its end. */
  async #follow(): Promise<boolean> {
    const { signal } = this.#finishing;
    for (;;) {
      const isLastTry = signal.aborted;
      const wasClosedByRay = await this.#replay();
      // Ray may close a moment before we learn that the job is over.
      await pause(RECONNECT_MS, signal);
      if (isLastTry || (signal.aborted && (wasClosedByRay || !signal.reason)))
        return wasClosedByRay;
    }
  }

  async #replay(): Promise<boolean> {
    const socket = (this.#socket = this.client.openSocket(`api/jobs/${this.id}/logs/tail`));
    let isClean = false;
    socket.once('close', (code) => (isClean = code === 1000));
    let position = 0;
    try {
      for await (const bytes of createWebSocketStream(socket) as AsyncIterable<Buffer>) {
        const fresh = bytes.subarray(this.#written - position);
        position += bytes.length;
        this.#written += fresh.length;
        this.#heardAt = Infinity;
        await this.lines.write(fresh);
        this.#heardAt = performance.now();
      }
    } catch {
      // Whether the job is well is for its status to say.
    }
    return isClean && position > 0;
  }
}
