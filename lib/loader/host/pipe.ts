import { setTimeout } from 'node:timers/promises';
import type { Reply } from '../messages.js';
import { seal, wrap, type Attachments } from '../parcel.js';
import type { Outlet } from './outbox.js';

const MOST_MILLIS = 100;

/**
 * A worker process's way to its parent. A large message leaves only while the event loop turns, so
 * slow synchronous rows would hold it up for many rows' time. But the parent may be busy, and then
 * reading ahead matters more. So reading pauses for it, for a tenth of the time that it took to make.
 */
export class Pipe implements Outlet {
  pause: Promise<void> | undefined;
  #lastSent = performance.now();

  send(reply: Reply, attachments?: Attachments): void {
    let onSent = (): void => {};
    // A send fails only when the parent has gone, which 'disconnect' reports.
    const hasLeft = process.send?.(seal(wrap(reply, attachments)), undefined, undefined, () =>
      onSent(),
    );
    const millis = Math.min(MOST_MILLIS, (performance.now() - this.#lastSent) / 10);
    this.#lastSent = performance.now();
    if (hasLeft || this.pause || millis < 1) return;
    const sent = new Promise<void>((resolve) => (onSent = resolve));
    this.pause = Promise.race([sent, setTimeout(millis)]).then(() => (this.pause = undefined));
  }

  exit(): void {
    process.exit();
  }
}
