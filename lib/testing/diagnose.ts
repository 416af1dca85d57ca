import { inspect, isDeepStrictEqual } from 'node:util';
import { DogearError } from '../errors.js';
import type { Fingerprint } from '../loader/position/fingerprints.js';
import { equal } from '../state/snapshots.js';
import type { PipelinePart } from './parts.js';

export interface Recording {
  batches: { epoch: number; rows: unknown[] }[];
  /** It reached the end of the last epoch. */
  complete: boolean;
  error?: Error;
}

/** How a run came to start after `step` batches. */
export interface Restart {
  kind: 'repeat' | 'resume' | 'chain';
  step: number;
  dataset: Fingerprint['kind'];
  /** The last part of the pipeline, where all before it are known to be sound. */
  part?: PipelinePart;
}

interface Placed {
  epoch: number;
  row: unknown;
}

/** Throws unless the trial's run gives what the whole run gave from that step on. */
export function compareRuns(whole: Recording, run: Recording, trial: Restart): void {
  const all = rowsOf(whole.batches);
  const from = rowsOf(whole.batches.slice(0, trial.step)).length;
  const found = rowsOf(run.batches);
  // A run that was cut short on purpose has no end to compare.
  const length = Math.max(found.length, run.complete || run.error ? all.length - from : 0);
  let index = 0;
  while (index < length && isSame(all[from + index], found[index])) index++;
  if (index === length && !run.error) return;

  const at = from + index;
  const { epoch } = all[at] ?? found[index] ?? all[at - 1] ?? { epoch: 0 };
  const start = all.findIndex((placed) => placed.epoch === epoch);
  const failed = run.error && index === found.length;
  const actual = failed ? `an error: ${run.error?.message}` : show(found[index], epoch);
  const place = `row ${start < 0 ? 0 : at - start} of epoch ${epoch}`;
  const message =
    (trial.part ? `The fault lies in ${trial.part.name}. ` : '') +
    `${describeTrial(trial)}, ${place} should be ${show(all[at], epoch)}, but is ${actual}. ` +
    `Likely cause: ${likelyCause(trial, all, at, failed ? 'error' : found.slice(index))}`;
  throw new DogearError('NOT_RESUMABLE', message, failed ? { cause: run.error } : {});
}

/** Node 20 takes no Invalid Date for another, and `equal` alone would mind the order of keys. */
function isSame(a: Placed | undefined, b: Placed | undefined): boolean {
  return isDeepStrictEqual(a, b) || equal(a, b);
}

function rowsOf(batches: Recording['batches']): Placed[] {
  return batches.flatMap(({ epoch, rows }) => rows.map((row) => ({ epoch, row })));
}

function describeTrial({ kind, step }: Restart): string {
  if (kind === 'repeat') return 'In a second uninterrupted run';
  return kind === 'resume'
    ? `After a resume at step ${step}`
    : `After a resume at each step up to ${step}`;
}

function show(placed: Placed | undefined, epoch: number): string {
  if (placed === undefined || placed.epoch > epoch) return 'the end of the epoch';
  const shape = { depth: 3, maxArrayLength: 8, maxStringLength: 80, breakLength: Infinity };
  return inspect(placed.row, shape) + (placed.epoch < epoch ? ` in epoch ${placed.epoch}` : '');
}

function likelyCause(trial: Restart, all: Placed[], at: number, found: Placed[] | 'error'): string {
  const { kind, dataset, part } = trial;
  if (kind === 'repeat') return CAUSES.random;
  if (part?.kind === 'sharded') return SHARDED_CAUSES[symptomOf(kind, all, at, found)];
  if (part?.kind === 'through') return CAUSES.through;
  // Dogear keeps the state of these kinds itself, so the fault lies in the functions that it calls.
  if (dataset !== 'iterable') return CAUSES[dataset];
  return CAUSES[symptomOf(kind, all, at, found)];
}

type Symptom = 'throws' | 'relative' | 'restart' | 'behind' | 'ahead' | 'incomplete';

function symptomOf(
  kind: Restart['kind'],
  all: Placed[],
  at: number,
  found: Placed[] | 'error',
): Symptom {
  if (found === 'error') return 'throws';
  if (kind === 'chain') return 'relative';
  // A row may stand in several places, so the next few tell which one the run went on from.
  const sample = found.slice(0, 8);
  const matches = all.map((_, start) => {
    const differs = sample.findIndex((placed, offset) => !isSame(placed, all[start + offset]));
    return differs < 0 ? sample.length : differs;
  });
  const longest = matches.reduce((a, b) => Math.max(a, b), 1);
  const origin = matches.lastIndexOf(longest);
  if (origin >= 0 && origin < at) {
    const isFirst = all[origin - 1]?.epoch !== all[origin].epoch;
    return isFirst ? 'restart' : 'behind';
  }
  const isEarlyEnd = at < all.length && (found.length === 0 || found[0].epoch > all[at].epoch);
  return isEarlyEnd || origin >= 0 ? 'ahead' : 'incomplete';
}

const CAUSES = {
  random:
    'the rows depend on more than `seed`, `epoch` and the data, such as on Math.random(), the ' +
    'clock, the order in which promises settle, or a variable outside the function.',
  pipeline:
    'a function in the pipeline, as in map, filter or flatMap, remembers earlier rows, such as in a ' +
    'counter or a set of seen rows. No state holds that, so its result must follow from its ' +
    'arguments alone. To remember rows, use through().',
  through:
    'step() or flush() remembers something outside its state, such as in a variable or a field of ' +
    'the stage, or keeps a part of the state from one call to the next. Keep all in what init() ' +
    'returns, and reach it through the argument `state` alone.',
  indexed:
    'get() remembers earlier calls, such as in a counter or a random generator of its own. No ' +
    'state holds that, so a row must follow from the arguments of get() alone.',
  restart:
    'the dataset gave its first row again. Either its state counts a row only after the yield, or ' +
    'loadStateDict() has no effect, as when the iterator resets the position.',
  behind:
    'the state is behind, so a row comes twice. It must already count a row when that is yielded: ' +
    'advance the position before the yield.',
  ahead:
    'the state is ahead, so rows are lost. It must hold any rows that were read but not yet ' +
    'yielded, and the state of any random generator that picks among them.',
  incomplete:
    'the state lacks something that the rows depend on, such as a counter, a buffer or the state ' +
    'of a random generator, or loadStateDict() does not restore it.',
  throws:
    'loadStateDict() fails on what stateDict() gave, or leaves the dataset unable to go on. The ' +
    "error is this one's `cause`.",
  relative:
    'one resume works but a second does not, so a resumed dataset reports a wrong state, such as ' +
    'a position counted from where it was resumed.',
};

const SHARDED_CAUSES: Record<Symptom, string> = {
  restart:
    'the shard gave its first row again. Either read() does not start from `position`, or `next` ' +
    'is the position of the row that it comes with, and not of the row after it.',
  behind:
    'a row comes twice. In [row, next], `next` must be the position of the row after it, also in ' +
    'the middle of a block or page, and read() must start exactly there.',
  ahead:
    'rows are lost, since `next` points past the following row, or read() starts past `position`. ' +
    'If rows are read in blocks, `next` must hold both the block and the place in it.',
  incomplete:
    'the rows depend on something that `next` lacks, such as a counter or a header that was read ' +
    'earlier in the shard. read() must work from its two arguments alone.',
  throws: "read() fails on a position that it has yielded. The error is this one's `cause`.",
  relative:
    'one resume works but a second does not, so a resumed read() yields a wrong `next`, such as ' +
    'one counted from where it was resumed and not from the start of the shard.',
};
