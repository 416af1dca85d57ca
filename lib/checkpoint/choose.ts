/** Picks the checkpoint to load, while a writer may be replacing it and any file may be damaged. */
import { DogearError, quoteWhole, warn } from '../errors.js';
import type { Storage } from '../storage/storage.js';
import { lost, readHead, type Head } from './commit/head.js';
import { manifestKey, partsFolder } from './commit/keys.js';
import { namedBy, type Checkpoint, type Manifest } from './commit/manifest.js';
import { isDamage } from '../storage/checksum.js';

export interface Choice<Value> {
  checkpoint: Checkpoint;
  isNewest: boolean;
  value: Value;
}

export interface Search<Value> {
  /** A step or a tag. The default is the newest that is sound. */
  step?: number | string;
  /** For a rank that writes: it passes over what rank 0 found damaged, and over nothing else. */
  inLockStep?: boolean;
  read(checkpoint: Checkpoint): Promise<Value>;
  onDamage?(checkpoint: Checkpoint, problem: string): void;
}

/** Gives `undefined` only if nothing was ever saved, or nothing with the tag. */
export async function choose<Value>(
  storage: Storage,
  search: Search<Value>,
): Promise<Choice<Value> | undefined> {
  const { step, inLockStep } = search;
  let head = await readHead(storage);
  if (head.isDamaged && inLockStep)
    throw reopen(`${quoteWhole(manifestKey(head.number))} is damaged.`);
  const problems = new Map(inLockStep ? head.manifest.damaged : []);
  for (;;) {
    const { checkpoints } = head.manifest;
    const wanted = candidates(head.manifest, step);
    if (wanted.length === 0) return void warnOfDamagedHead(storage, head);
    const checkpoint = wanted.findLast((kept) => !problems.has(partsFolder(kept)));
    const passed = wanted
      .slice(checkpoint ? wanted.indexOf(checkpoint) + 1 : 0)
      .map((kept) => `at step ${kept.step}, ${problems.get(partsFolder(kept))?.slice(0, -1)}`)
      .join('; ');
    if (!checkpoint) throw step === undefined ? lost(storage, passed) : loadAnother(passed);
    try {
      const value = await search.read(checkpoint);
      warnOfDamagedHead(storage, head);
      if (passed) warnOfFallback(storage, `Step ${checkpoint.step} was loaded instead`, passed);
      return {
        checkpoint,
        isNewest: partsFolder(checkpoint) === partsFolder(checkpoints.at(-1) as Checkpoint),
        value,
      };
    } catch (error) {
      if (!isDamage(error)) throw error;
      head = await readHead(storage);
      if (!isKept(head, checkpoint)) continue; // It was collected, not damaged.
      search.onDamage?.(checkpoint, error.message);
      if (inLockStep && step === undefined) throw reopen(error.message);
      problems.set(partsFolder(checkpoint), error.message);
    }
  }
}

export function isKept({ manifest }: Head, checkpoint: Checkpoint): boolean {
  return namedBy(manifest).some((kept) => partsFolder(kept) === partsFolder(checkpoint));
}

export function warnOfDamagedHead(storage: Storage, { number, isDamaged }: Head): void {
  if (!isDamaged) return;
  const problem = `${quoteWhole(manifestKey(number))} does not match its checksum`;
  warnOfFallback(storage, 'The manifest before it is used, which may lack the last save', problem);
}

function warnOfFallback(storage: Storage, remedy: string, problem: string): void {
  warn('CHECKPOINT_DAMAGED', `${quoteWhole(storage.url)} is damaged: ${problem}. ${remedy}.`);
}

function candidates(
  { checkpoints, tags }: Manifest,
  step: number | string | undefined,
): Checkpoint[] {
  if (step === undefined || checkpoints.length === 0) return checkpoints;
  const found =
    typeof step === 'string' ? tags?.get(step) : checkpoints.find((kept) => kept.step === step);
  if (found) return [found];
  if (typeof step === 'string') return [];
  const kept = checkpoints.map((kept) => kept.step).join(', ');
  throw new DogearError('WRONG_STEP', `Step ${step} is not kept. Choose one of ${kept}.`);
}

function loadAnother(problem: string): DogearError {
  const advice = 'Leave the step or tag out to get the newest sound one.';
  return new DogearError('DAMAGED_CHECKPOINT', `The checkpoint is damaged: ${problem}. ${advice}`);
}

function reopen(problem: string): DogearError {
  const advice = 'Open the store again on all ranks, so that they fall back together.';
  return new DogearError('DAMAGED_CHECKPOINT', `${problem} ${advice}`);
}
