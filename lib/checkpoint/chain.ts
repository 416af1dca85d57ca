/** Reads the files of one checkpoint: its own, and those of its chain back to the base. */
import pMap, { pMapIterable } from 'p-map';
import { fromTrie } from '../state/flatten.js';
import { Trail } from '../state/path.js';
import type { Node } from '../state/trie.js';
import { chainOf, type Checkpoint } from './commit/manifest.js';
import { foreign } from './format/checksum.js';
import { metadataKey, type CheckpointMetadata } from './metadata.js';
import { applyPart, readPart } from './part/decode.js';
import type { PartReader } from './storage-reader.js';

/** Deltas are many and small, and from S3 each takes a round trip. */
const PARTS_AT_ONCE = { concurrency: 8 };

export class Chain {
  private constructor(
    readonly reader: PartReader,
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
    return new Chain(reader, await pMap(chainOf(checkpoint), read, PARTS_AT_ONCE), signal);
  }

  get ranks(): number[] {
    return this.metadata[0].parts.map((_, rank) => rank);
  }

  /** A rank's state, with tensors as host records. The caller owns it. */
  async readState(rank: number): Promise<unknown> {
    const parts = this.metadata.map(({ parts }) => parts[rank]);
    const needed = parts.slice(parts.findLastIndex(({ whole }) => whole));
    const [{ nonce }] = this.metadata;
    let root: Node;
    const reads = pMapIterable(needed, (part) => readPart(this.reader, part, nonce), PARTS_AT_ONCE);
    for await (const part of reads) {
      this.signal?.throwIfAborted();
      root = applyPart(root, part);
    }
    return fromTrie(root, new Trail(), (leaf) => leaf);
  }

  async readStates(): Promise<unknown[]> {
    return pMap(this.ranks, (rank) => this.readState(rank), { concurrency: 2 });
  }

  /** Throws if any rank's state could not be loaded. It holds one state at a time. */
  async check(ranks = this.ranks): Promise<void> {
    for (const rank of ranks) await this.readState(rank);
  }
}
