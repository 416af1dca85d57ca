import { randomUUID } from 'node:crypto';
import { DogearError, quoteWhole } from '../../errors.js';
import type { Storage } from '../../storage/storage.js';
import { encodeRecord, findRecord } from '../format/record.js';
import { claimKey } from './keys.js';

/** One writer's turn at a storage, with all its ranks. It ends for good when the next begins. */
export class Generation {
  constructor(
    readonly storage: Storage,
    readonly number: number,
    /** Rank 0's, as its claim holds it. */
    readonly nonce: string,
  ) {}

  /** Takes the first free number above `known`. Claims are never deleted, so that is the highest. */
  static async claim(storage: Storage, known: number): Promise<Generation> {
    const nonce = randomUUID();
    for (let number = known + 1; ; number++) {
      const key = claimKey(number);
      const isClaimed = await storage.putIfAbsent(key, encodeRecord(key, nonce));
      if (isClaimed) return new Generation(storage, number, nonce);
    }
  }

  /** Also refuses a folder that was emptied, where another run may now have the same numbers. */
  async checkFence(): Promise<void> {
    const [successor, nonce] = await Promise.all([
      this.storage.get(claimKey(this.number + 1)),
      findRecord(this.storage, claimKey(this.number)),
    ]);
    if (successor) throw this.#fenced('Another writer has opened it since', 'stop this process');
    if (nonce !== this.nonce) {
      throw this.#fenced('Its claim was deleted, damaged or replaced', 'leave the folder alone');
    }
  }

  /** Whether it is known to go on. If not, a failed save is not to be cleared up or reported. */
  isCurrent(): Promise<boolean> {
    return this.checkFence().then(
      () => true,
      () => false,
    );
  }

  #fenced(reason: string, advice: string): DogearError {
    const problem = `This store may no longer write to ${quoteWhole(this.storage.url)}. ${reason}`;
    return new DogearError('FENCED', `${problem}: ${advice}, or open the store again.`);
  }
}
