import { encodeRecord } from '../../storage/record.js';
import type { Generation } from './generation.js';
import { readHead, type Head } from './head.js';
import { manifestKey } from './keys.js';
import { versionOf, type Manifest } from './manifest.js';

/** Adds one generation's manifests to the storage. This is where a save is confirmed. */
export class Appender {
  #head: Head;

  constructor(
    readonly generation: Generation,
    head: Head,
  ) {
    this.#head = head;
  }

  /** As it was last read or written. */
  get head(): Head {
    return this.#head;
  }

  /** Creates and confirms the next manifest. Returns the head that it follows. */
  async append(next: (manifest: Manifest) => Promise<Manifest>): Promise<Head> {
    const { storage } = this.generation;
    for (;;) {
      const before = this.#head;
      const manifest = await next(before.manifest);
      const key = manifestKey(before.number + 1);
      // A head that was read after the fence fell may be a later writer's, and is not to be followed.
      await this.generation.checkFence();
      if (await storage.putIfAbsent(key, encodeRecord(key, manifest, versionOf(manifest)))) {
        this.#head = { number: before.number + 1, manifest, isDamaged: false };
        // After a pause the number may have been used and collected, so creating it proves nothing.
        await this.generation.checkFence();
        return before;
      }
      // It was taken by an earlier writer's last act, or by a call of ours whose reply was lost.
      this.#head = await readHead(storage);
    }
  }
}
