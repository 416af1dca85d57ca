/** Reads the files of one checkpoint: its own, and those of its chain back to the base. */
import pMap, { pMapIterable } from 'p-map';
import { chainOf, linksOf, type Checkpoint } from './commit/manifest.js';
import { foreign } from '../storage/checksum.js';
import { metadataKey, type CheckpointMetadata, type PartMetadata } from './metadata.js';
import { Assembly, readPart, type ReadPart } from './part/decode.js';
import type { PartReader } from './storage-reader.js';

/** Deltas are many and small, and from S3 each takes a round trip. */
const PARTS_AT_ONCE = { concurrency: 8 };

export class Chain {
  private constructor(
    readonly reader: PartReader,
    readonly checkpoint: Checkpoint,
    readonly metadata: CheckpointMetadata[],
    readonly signal: AbortSignal | undefined,
  ) {}

  static async open(
    reader: PartReader,
    checkpoint: Checkpoint,
    signal?: AbortSignal,
  ): Promise<Chain> {
    const read = async (folder: string): Promise<CheckpointMetadata> => {
      const metadata = await reader.readMetadata(folder);
      if (metadata.nonce === checkpoint.nonce) return metadata;
      throw foreign(metadataKey(folder));
    };
    const metadata = await pMap(chainOf(checkpoint), read, PARTS_AT_ONCE);
    return new Chain(reader, checkpoint, metadata, signal);
  }

  get ranks(): number[] {
    return this.metadata[0].parts.map((_, rank) => rank);
  }

  /** A rank's state, with tensors as host records. The caller owns it. */
  async readState(rank: number): Promise<unknown> {
    const read = (part: PartMetadata): Promise<ReadPart> =>
      readPart(this.reader, part, this.checkpoint.nonce);
    const assembly = new Assembly();
    for await (const part of pMapIterable(this.#partsOf(rank), read, PARTS_AT_ONCE)) {
      this.signal?.throwIfAborted();
      assembly.apply(part);
    }
    return assembly.finish();
  }

  async readStates(): Promise<unknown[]> {
    return pMap(this.ranks, (rank) => this.readState(rank), { concurrency: 2 });
  }

  /** Throws if any rank's state could not be loaded. It holds one state at a time. */
  async check(ranks = this.ranks): Promise<void> {
    for (const rank of ranks) await this.readState(rank);
  }

  /** Each rank folds by itself, so the chain may have folders that only others need. */
  #partsOf(rank: number): PartMetadata[] {
    const parts = this.metadata.map(({ parts }) => parts[rank]);
    const { needs } = parts[parts.length - 1];
    if (!needs) return parts.slice(parts.findLastIndex(({ whole }) => whole));
    const links = linksOf(this.checkpoint);
    return [...needs, this.checkpoint.sequence].map((sequence) => parts[links.indexOf(sequence)]);
  }
}
