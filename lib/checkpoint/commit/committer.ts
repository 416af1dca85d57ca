/** What the protocol and its caller need of each other. It never looks inside a part. */
import type { Storage } from '../../storage/storage.js';
import type { Checkpoint } from './manifest.js';

export interface CommitSettings {
  storage: Storage;
  rank: number;
  worldSize: number;
  keep: number;
  rankTimeoutMs: number;
  /** Whether the caller could have written a file of this name in a checkpoint's folder. */
  isPartFile(name: string): boolean;
  /** Reads every rank's part of a checkpoint, and says what is damaged, if anything is. */
  audit(checkpoint: Checkpoint): Promise<string | undefined>;
}

/** What a rank reports of its part. It reaches rank 0 whole, whatever else it holds. */
export interface Receipt {
  bytes: number;
  /** The sequences of the earlier saves whose parts it builds on. They are all of this chain. */
  needs?: number[];
}

/** One rank's share in a save. The methods are called in this order, and any may throw. */
export interface Save<Part extends Receipt> {
  step: number;
  /** Keeps the checkpoint until another is saved with this tag. */
  tag?: string;
  signal: AbortSignal | undefined;
  /**
   * Returns whether this rank would like to write a delta. Rank 0 has the say. The nonce is the one
   * that the manifest will give for this checkpoint.
   */
  begin(folder: string, nonce: string, sequence: number): boolean | Promise<boolean>;
  /** On rank 0 alone. */
  prepare(): Promise<void>;
  /** A delta builds on the save before this one, which rank 0 knows to be confirmed. */
  write(mayBeDelta: boolean): Promise<Part>;
  /** On rank 0 alone. */
  finish(parts: Part[]): Promise<void>;
}

/** A rank's end of the protocol. All ranks must make the same calls of `commit`, one at a time. */
export interface Committer {
  /** Resolves once the checkpoint is confirmed. */
  commit<Part extends Receipt>(save: Save<Part>): Promise<void>;
  /** Sees to it that nothing is built on a checkpoint, and that it does not count as kept. */
  distrust(checkpoint: Checkpoint, problem: string): void;
  checkFence(): Promise<void>;
}
