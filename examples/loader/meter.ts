import { writeFile } from 'node:fs/promises';
import { serialize } from 'node:v8';
import { StorageWriter, type CheckpointMetadata } from 'dogear/checkpoint';
import type { DataLoader } from 'dogear/loader';
import type { Storage } from 'dogear/storage';
import { count } from './dataset.js';

/** The whole state is dear, so it is written beside only one checkpoint in this many. */
const SAMPLE_EVERY = 100;

/** Measures checkpoints beside the plain way: the whole state by `v8.serialize`, with an fsync. */
export class Meter extends StorageWriter {
  readonly #saves = { runs: 0, millis: 0, bytes: 0 };
  readonly #wholes = { runs: 0, millis: 0, bytes: 0 };

  constructor(
    storage: Storage,
    readonly wholeFile: string,
  ) {
    super(storage);
  }

  override async finish(metadata: CheckpointMetadata): Promise<void> {
    await super.finish(metadata);
    this.#saves.bytes += metadata.parts[0].bytes;
  }

  async timeSave(save: () => Promise<void>): Promise<void> {
    const start = performance.now();
    await save();
    this.#saves.millis += performance.now() - start;
    this.#saves.runs++;
  }

  async sampleWhole(loader: Pick<DataLoader, 'stateDict'>): Promise<void> {
    if (this.#saves.runs % SAMPLE_EVERY !== 1) return;
    const start = performance.now();
    const bytes = serialize(loader.stateDict());
    await writeFile(this.wholeFile, bytes, { flush: true });
    this.#wholes.millis += performance.now() - start;
    this.#wholes.bytes += bytes.length;
    this.#wholes.runs++;
  }

  report(): void {
    const [save, whole] = [this.#saves, this.#wholes].map(
      ({ runs, millis, bytes }) =>
        `${(millis / runs).toFixed(1)} ms and ${count(bytes / runs)} bytes`,
    );
    console.log(`A checkpoint took ${save} on average, bases included.`);
    console.log(`Writing the whole state took ${whole}.`);
  }
}
