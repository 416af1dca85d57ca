import { DogearError } from '../errors.js';
import { DataLoader } from '../loader/data-loader.js';
import type { LoaderState } from '../loader/position/loader-state.js';
import { LOADER_RULES, type ArgsOption } from '../loader/settings.js';
import type { LoaderOptions, Tuning } from '../loader/settings.js';
import { checkOptions, integer } from '../options.js';
import { compareRuns, type Recording, type Restart } from './diagnose.js';
import { partsOfDataset, type PipelinePart } from './parts.js';

/**
 * The loader's options, where `batchSize` is 1 by default, so that every row is a stop.
 *
 * @example
 * await checkResumable(dataset, { partitions: 2, epochs: 2 });
 */
export type CheckOptions<Args = unknown> = Omit<Tuning, 'prefetch' | 'batchSize'> & {
  /** Rows in a batch. The default is 1, which `null` stands for too. */
  batchSize?: number | null;
  /** How many epochs to go through. The default is 2. */
  epochs?: number;
  /** The most batches to go through. The default is 200, and the time grows with its square. */
  steps?: number;
} & ArgsOption<Args>;

/**
 * How far `checkResumable` got without finding a fault.
 *
 * @example
 * const { steps, complete } = await checkResumable(dataset);
 */
export interface CheckReport {
  /** The batches after which the dataset was stopped and resumed. */
  steps: number;
  /** Whether those reached the end of the last epoch. If not, raise `steps` or use less data. */
  complete: boolean;
}

/** Reads from a state, until `steps` batches have come or the epochs are over. */
type Read = (
  state: LoaderState | undefined,
  steps: number,
  states?: LoaderState[],
) => Promise<Recording>;

/** Throws unless a run gives what the uninterrupted one gave from `step` on. */
type Compare = (run: Recording, kind: Restart['kind'], step: number) => void;

/**
 * Stops a dataset after every batch, resumes it, and compares what follows with an uninterrupted
 * run. It works under any test runner. By default it goes through 2 epochs, one row at a time, for
 * at most 200 steps. Use little data, since the time grows with the square of the steps.
 *
 * @param dataset - Anything that a `DataLoader` takes as its `dataset`.
 * @returns How many steps were checked, and whether those reached the end.
 * @throws `NOT_RESUMABLE`, which names the first row that differs and the likely cause, and in a
 * pipeline the first source or stage that fails by itself. Also `INVALID_ARGUMENT` for a wrong
 * option, and whatever a loader over the dataset throws.
 * @example
 * await checkResumable(() => sharded(mySource).through(myStage), { partitions: 2 });
 */
export async function checkResumable<Row, Args = unknown>(
  dataset: LoaderOptions<Row, Args>['dataset'],
  ...[options]: undefined extends Args ? [CheckOptions<Args>?] : [CheckOptions<Args>]
): Promise<CheckReport> {
  const given = (options === undefined ? {} : options) as CheckOptions<unknown>;
  checkOptions(
    'checkResumable',
    given?.batchSize === null ? { ...given, batchSize: 1 } : given,
    RULES,
  );
  const { epochs = 2, steps = 200, batchSize, ...tuning } = given;
  // With this prefetch a state is taken with each batch, so no fault hides behind a replay.
  const settings = { ...tuning, dataset, batchSize: batchSize ?? 1, prefetch: 2 } as LoaderOptions;
  try {
    return await check(settings, epochs, steps);
  } catch (error) {
    if (!isNotResumable(error)) throw error;
    throw (await findFaultyPart(settings, steps)) ?? error;
  }
}

/**
 * Later stages blur what a source or stage did wrong. So each part of a pipeline is checked with
 * only what comes before it, and the first that fails is to blame.
 */
async function findFaultyPart(settings: LoaderOptions, steps: number): Promise<Error | undefined> {
  const { args, seed, shuffle, signal } = settings;
  for await (const { dataset, part } of partsOfDataset(settings)) {
    try {
      await check(
        { dataset, args, seed, shuffle, signal, batchSize: 1, prefetch: 2 },
        1,
        steps,
        part,
      );
    } catch (error) {
      // Any other error says nothing, since rows need not be plain data between two stages.
      if (isNotResumable(error)) return error;
      signal?.throwIfAborted();
    }
  }
  return undefined;
}

function isNotResumable(error: unknown): error is DogearError {
  return error instanceof DogearError && error.code === 'NOT_RESUMABLE';
}

async function check(
  settings: LoaderOptions,
  epochs: number,
  steps: number,
  part?: PipelinePart,
): Promise<CheckReport> {
  const read: Read = async (...from) => {
    const run = await readRun(new DataLoader(settings), epochs, ...from);
    settings.signal?.throwIfAborted();
    return run;
  };

  const states: LoaderState[] = [];
  // One more batch shows whether the last step is the end.
  const whole = await read(undefined, steps + 1, states);
  if (whole.error) throw whole.error;
  whole.batches.splice(steps);
  states.splice(steps);
  const compare: Compare = (run, kind, step) =>
    compareRuns(whole, run, { kind, step, dataset: kindOf(states), part });
  compare(await read(undefined, steps), 'repeat', 0);
  for (const [index, state] of states.entries()) {
    const step = index + 1;
    compare(await read(state, steps - step), 'resume', step);
  }
  await resumeAgainAndAgain(states, read, compare);
  return { steps: states.length, complete: whole.complete };
}

/** Some states are right in a first run, and wrong in one that was itself resumed. */
async function resumeAgainAndAgain(
  all: LoaderState[],
  read: Read,
  compare: Compare,
): Promise<void> {
  const states = all.slice(0, 1);
  for (let step = 1; step < all.length; step++) {
    compare(await read(states.pop(), 1, states), 'chain', step);
  }
}

function kindOf(states: LoaderState[]): Restart['dataset'] {
  return states.find(({ data }) => data.length > 0)?.data[0].fingerprint.kind ?? 'iterable';
}

async function readRun(
  loader: DataLoader,
  epochs: number,
  ...[state, steps, states]: Parameters<Read>
): Promise<Recording> {
  const batches: Recording['batches'] = [];
  try {
    if (state) loader.loadStateDict(state);
    while (loader.epoch < epochs && batches.length < steps) {
      for await (const rows of loader) {
        states?.push(loader.stateDict());
        if (batches.push({ epoch: loader.epoch, rows }) === steps) break;
      }
    }
    return { batches, complete: loader.epoch >= epochs };
  } catch (error) {
    return { batches, complete: false, error: error as Error };
  } finally {
    await loader.close();
  }
}

const RULES = {
  ...Object.fromEntries(
    Object.entries(LOADER_RULES).filter(([name]) => name !== 'dataset' && name !== 'prefetch'),
  ),
  epochs: integer(1),
  steps: integer(1),
} as Parameters<typeof checkOptions<CheckOptions<unknown>>>[2];
