import pMap from 'p-map';
import { warn } from '../../errors.js';
import type { CommitSettings } from './committer.js';
import { listFolder, partsFolder, type KeyFolder, type Listed, type SaveId } from './keys.js';
import { chainOf, namedBy, type Manifest } from './manifest.js';

/** Deletes what no manifest can name again. It never touches what a later generation wrote. */
export class Collector {
  /** The folders of parts that are known to exist. Without it, any may. */
  #known: Set<string> | undefined;

  constructor(readonly settings: CommitSettings) {}

  /** Runs once manifest `number` is confirmed. `newest` are it and the one before. */
  async collect(own: SaveId, number: number, newest: Manifest[]): Promise<void> {
    const named = new Set<string>();
    for (const checkpoint of new Set(newest.flatMap(namedBy))) {
      for (const folder of chainOf(checkpoint)) named.add(folder);
    }
    const isEarlier = ({ numbers: [generation, sequence = 0] }: Listed): boolean =>
      generation < own.generation || (generation === own.generation && sequence < own.sequence);
    // Most saves only lengthen a chain, and are spared the listing of all parts.
    const hasGarbage = !this.#known || [...this.#known].some((folder) => !named.has(folder));
    this.#known = named;
    try {
      await this.#sweep('manifests', ({ numbers }) => numbers[0] < number - 1);
      if (hasGarbage) {
        await this.#sweep('parts', (part) => {
          const folder = partsFolder({ generation: part.numbers[0], sequence: part.numbers[1] });
          const isOurs = this.settings.isPartFile(part.key.slice(folder.length));
          return isOurs && isEarlier(part) && !named.has(folder);
        });
      }
      if (own.sequence <= 1) await this.#sweep('join', isEarlier);
      if (own.sequence === 0 || this.settings.worldSize > 1)
        await this.#sweep('messages', isEarlier);
    } catch (error) {
      this.#known = undefined;
      const message = 'Old checkpoints could not be deleted. The next save will try again.';
      warn('CHECKPOINT_NOT_COLLECTED', message, (error as Error).message);
    }
  }

  /** Notes a failed save. One that surely did not commit goes now, as it may have filled the disk. */
  async abandon(id: SaveId, mayDelete: boolean): Promise<void> {
    this.#known = undefined;
    if (!mayDelete) return;
    const folder = partsFolder(id);
    const isOwn = ({ key }: Listed): boolean =>
      key.startsWith(folder) && this.settings.isPartFile(key.slice(folder.length));
    // The caller is about to hear why the save failed, and the next collection takes what is left.
    await this.#sweep('parts', isOwn).catch(() => {});
  }

  async #sweep(folder: KeyFolder, isGarbage: (listed: Listed) => boolean): Promise<void> {
    const { storage } = this.settings;
    const garbage = (await listFolder(storage, folder)).filter(isGarbage);
    await pMap(garbage, ({ key }) => storage.delete(key), { concurrency: 16 });
  }
}
