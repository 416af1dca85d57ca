/** What the loader and a worker say to each other, whatever carries it. */
import type { Delta } from '../state/snapshots.js';
import type { EpochData, Fingerprint } from './position/fingerprints.js';
import type { DatasetState } from './position/loader-state.js';

/** What holds for a worker's whole life. */
export interface Setup {
  /** Without `ordinal`, the dataset is the module's default export. */
  module: { url: string; ordinal?: number | null } | undefined;
  args: unknown;
  seed: number;
  shuffle: boolean;
}

/** Where in its epoch a partition is to go on. */
export interface Start {
  partition: number;
  partitions: number;
  epoch: number;
  /** The rows that the consumer has had. The first to send is the next one. */
  given: number;
  /** It has no more rows, and is opened only to show its data. */
  ended: boolean;
  /** The partition's state after `stateAt` rows, in the form that a delta has. At 0 it is blank. */
  state: DatasetState;
  stateAt: number;
  /** The data that a loaded state was taken on, when that was in an earlier epoch. */
  earlier: EpochData | undefined;
  /** The data that the run has read so far, in this epoch or else the last. */
  latest: Fingerprint | undefined;
  /** The rows of each `read` that are sent however slow or large they are. */
  leastRows: number;
  /** About how large a chunk may grow. */
  chunkBytes: number;
  /** Whether the rows of each `read` end with a delta, however much that costs. */
  deltaPerOrder: boolean;
  /** Whether the worker is replaced if it is silent for long. */
  isWatched: boolean;
}

/** A feed is one run of one partition. Its number is never used again, so late replies go unread. */
export type Request =
  | { type: 'setup'; setup: Setup }
  | { type: 'open'; feed: number; start: Start }
  | { type: 'read'; feed: number; rows: number }
  | { type: 'close'; feed: number }
  | { type: 'exit' };

export type Reply = { type: 'ready' } | { type: 'unloadable'; error: unknown } | FeedReply;

export type FeedReply = { feed: number } & News;

export type News =
  | { type: 'opened'; epoch: number; fingerprint: Fingerprint }
  | { type: 'warning'; code: Uppercase<string>; message: string }
  /** A checksum of the epoch's first rows. */
  | { type: 'began'; checksum: number }
  | Chunk
  /** Where a resume may bring more rows, `changes` lead to the state after the end. */
  | { type: 'ended'; changes?: Delta['changes'] }
  | { type: 'failed'; error: unknown };

export interface Chunk {
  type: 'chunk';
  rows: unknown[];
  /** In order. A resume reads again the rows that no delta follows. */
  deltas: PlacedDelta[];
  skips: Skip[];
  /** It is as large as a chunk should be. */
  isFull: boolean;
  /** Rows that were on order, and will not be read unless they are asked for again. */
  declined: number;
  /** About how many rows the partition has in this epoch, if its source can tell. */
  estimate: number | undefined;
}

/** Leads to the partition's state after `stateAt` rows. */
export interface PlacedDelta {
  stateAt: number;
  changes: Delta['changes'];
}

/** Broken rows that a source left out on its way to the row at `place`. */
export interface Skip {
  place: number;
  count: number;
  /** What was wrong with the first few. */
  messages: string[];
}
