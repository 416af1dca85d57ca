/** What a manifest says, and the rules for what the next one keeps. */
import { partsFolder, type SaveId } from './keys.js';

/** The most folders that a checkpoint needs. It bounds the files that a load reads. */
const LONGEST_CHAIN = 64;

export interface Checkpoint extends SaveId {
  step: number;
  worldSize: number;
  /** Its writer's. It tells its parts from those of another store that has the same numbers. */
  nonce: string;
  /** The sequence of its chain's base. */
  base: number;
  /** The sequences of the folders that it needs, if that is not all from its base to its own. */
  links?: number[];
  /** The size of its own parts, of its base's, and of all that it needs. */
  bytes: number;
  baseBytes: number;
  chainBytes: number;
  /** Milliseconds since 1970. It is only ever shown. */
  savedAt: number;
}

export interface Manifest {
  generation: number;
  /** The nonce of each rank of that generation. */
  members: string[];
  /** All that are kept, by ascending step. */
  checkpoints: Checkpoint[];
  /** The folders of those that the writer has found damaged, and why. No rank resumes from them. */
  damaged: Map<string, string>;
  /** The checkpoint that was last saved with each tag, whether or not it is among the kept. */
  tags?: Map<string, Checkpoint>;
}

/** The oldest format that can hold it. Version 1 knows neither tags nor links. */
export function versionOf({ tags, checkpoints }: Manifest): number {
  return tags || checkpoints.some(({ links }) => links) ? 2 : 1;
}

/** The checkpoints whose files must stay. One that is kept and tagged comes twice. */
export function namedBy({ checkpoints, tags }: Manifest): Checkpoint[] {
  return [...checkpoints, ...(tags?.values() ?? [])];
}

/** The sequences of the folders that a checkpoint needs, from its base to its own. */
export function linksOf({ links, base, sequence }: Checkpoint): number[] {
  return links ?? Array.from({ length: sequence - base + 1 }, (_, i) => base + i);
}

/** Each save asks again for the folders of every kept checkpoint. */
const chains = new WeakMap<Checkpoint, readonly string[]>();

/** The folders that a checkpoint needs, from its base on. */
export function chainOf(checkpoint: Checkpoint): readonly string[] {
  const { generation } = checkpoint;
  const chain =
    chains.get(checkpoint) ??
    linksOf(checkpoint).map((sequence) => partsFolder({ generation, sequence }));
  chains.set(checkpoint, chain);
  return chain;
}

export function shareChain(a: Checkpoint, b: Checkpoint): boolean {
  return a.generation === b.generation && a.base === b.base;
}

/** The checkpoints that a save at `step` does not replace. */
export function survivors({ checkpoints, damaged }: Manifest, step: number): Checkpoint[] {
  return checkpoints.filter((kept) => kept.step < step && !damaged.has(partsFolder(kept)));
}

/** Whether a save at `step` may be a delta on `parent`, and had better be. */
export function mayExtend(manifest: Manifest, parent: Checkpoint, step: number): boolean {
  return (
    step >= parent.step &&
    !manifest.damaged.has(partsFolder(parent)) &&
    linksOf(parent).length < LONGEST_CHAIN &&
    parent.chainBytes < 2 * parent.baseBytes &&
    survivors(manifest, step).some((kept) => !shareChain(kept, parent))
  );
}

/** The newest `keep` checkpoints, and if those share one chain, the newest of the chain before. */
export function retain(older: Checkpoint[], newest: Checkpoint, keep: number): Checkpoint[] {
  const spare = older.findLast((kept) => !shareChain(kept, newest));
  return [...older, newest].filter((kept, i, all) => i >= all.length - keep || kept === spare);
}
