import { copy } from '../state/copy.js';
import { Trail } from '../state/path.js';
import type { Save, Settings } from './commit/committer.js';
import type { PartMetadata } from './metadata.js';
import { Baseline, type Difference } from './part/baseline.js';
import { encodeDifference, encodeWhole, type Part, type Place } from './part/encode.js';
import type { PartWriter } from './storage-writer.js';

/** Brings the baseline up to a captured state, and says what changed if there was one before. */
export type Capture = () => [Baseline, Difference | undefined];

/** Captures one rank's states, and writes them through a `StorageWriter`. */
export class Saver {
  #baseline: Baseline | undefined;
  #wholeBytes = 0;

  constructor(
    readonly writer: PartWriter,
    readonly settings: Settings,
  ) {}

  /**
   * Takes what is needed of a state, so that the caller may change it. While earlier work may still
   * use the baseline that is a whole copy, and otherwise only what changed.
   */
  capture(state: unknown, isIdle: boolean): Capture {
    const baseline = this.#baseline;
    if (baseline && isIdle) {
      const difference = baseline.advance(state);
      return () => [baseline, difference];
    }
    const own = copy(state, new Trail());
    return () =>
      this.#baseline
        ? [this.#baseline, this.#baseline.advance(own)]
        : [(this.#baseline = new Baseline(own)), undefined];
  }

  /** Frees the baseline, so that the next part is whole. It must follow any save that fails. */
  forget(): void {
    this.#baseline = undefined;
  }

  toSave(step: number, capture: Capture, signal: AbortSignal | undefined): Save<PartMetadata> {
    const { rank, worldSize } = this.settings;
    let place: Place;
    let baseline: Baseline;
    let delta: Part | undefined;
    return {
      step,
      signal,
      begin: (folder, nonce) => {
        signal?.throwIfAborted();
        place = { folder, nonce, rank };
        const [advanced, difference] = capture();
        baseline = advanced;
        delta = difference && encodeDifference(difference, place);
        // Half of a small state says little about the parts of the other ranks.
        const mostBytes = Math.max(this.#wholeBytes / 2, worldSize > 1 ? 64 * 1024 : 0);
        return delta !== undefined && delta.metadata.bytes <= mostBytes;
      },
      prepare: () => this.writer.prepare({ folder: place.folder, step, worldSize }),
      write: (mayBeDelta) =>
        this.#write(mayBeDelta && delta ? delta : encodeWhole(baseline.lend(), place)),
      finish: (parts) =>
        this.writer.finish({ folder: place.folder, step, worldSize, nonce: place.nonce, parts }),
    };
  }

  async #write({ structure, tensors, metadata }: Part): Promise<PartMetadata> {
    if (metadata.whole) this.#wholeBytes = metadata.bytes;
    await this.writer.prepareStorage([structure, ...tensors]);
    const writes = [
      async () => this.writer.writeBytes([structure]),
      async () => this.writer.writeTensors(tensors),
    ].map((start) => start());
    await Promise.allSettled(writes); // Neither may outlast the save, and read a later baseline.
    await Promise.all(writes);
    return metadata;
  }
}
