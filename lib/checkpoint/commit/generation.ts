import { randomUUID } from 'node:crypto';
import { DogearError, quoteWhole } from '../../errors.js';
import { hasCome } from '../../ranks/poll.js';
import type { Storage } from '../../storage/storage.js';
import { encodeRecord, findRecord, putRecord } from '../../storage/record.js';
import { claimKey } from './keys.js';

/** What a claim holds in place of its nonce, once a later writer has come. */
export const REVOKED = 'revoked';

/** One writer's turn at a storage, with all its ranks. It ends for good when the next begins. */
export class Generation {
  constructor(
    readonly storage: Storage,
    readonly number: number,
    /** Rank 0's, as its claim holds it. */
    readonly nonce: string,
  ) {}

  /**
   * Takes the first free number above `known`, the head's. Claims are never deleted, so that is the
   * highest. It then revokes those that may still be in use, so that their writers learn of it from
   * a file that exists: that one is missing may be old news on a network file system.
   */
  static async claim(storage: Storage, known: number): Promise<Generation> {
    const nonce = randomUUID();
    for (let number = known + 1; ; number++) {
      const key = claimKey(number);
      const isClaimed = await storage.putIfAbsent(key, encodeRecord(key, nonce));
      if (!isClaimed) continue;
      for (let earlier = Math.max(known, 1); earlier < number; earlier++) {
        await putRecord(storage, claimKey(earlier), REVOKED);
      }
      return new Generation(storage, number, nonce);
    }
  }

  /** Also refuses a folder that was emptied, where another run may now have the same numbers. */
  async checkFence(): Promise<void> {
    const [hasSuccessor, nonce] = await Promise.all([
      // A writer of the first release revokes nothing.
      hasCome(this.storage, claimKey(this.number + 1)),
      findRecord(this.storage, claimKey(this.number)),
    ]);
    if (hasSuccessor || nonce === REVOKED) {
      throw this.#fenced('Another writer has opened it since', 'stop this process');
    }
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
