import { closeAll, type Resource } from '../../data/close.js';
import type { DatasetContext, DatasetFunction } from '../../data/dataset.js';
import { isIndexed, openIndexed } from '../../data/indexed.js';
import { END, isPipeline, isThenable, PLAN, type Awaitable } from '../../data/plan.js';
import type { Pass, Plannable } from '../../data/plan.js';
import { epochKey } from '../../data/random.js';
import { openPlan } from '../../data/revive.js';
import { holdResources } from '../../data/traits.js';
import { describe, DogearError } from '../../errors.js';
import { isSameData, type Fingerprint } from '../position/fingerprints.js';
import type { Setup } from '../messages.js';
import { copyArgs } from '../parcel.js';
import { isIterable, openIterable } from './iterable.js';
import type { Opening, Source } from './source.js';

/** What one call of the dataset's function gave. */
interface Made {
  fingerprint: Fingerprint;
  open(): Awaitable<Source>;
}

const NO_ROWS: Omit<Source, 'place'> = {
  next: () => END,
  close() {},
  state: undefined,
  fresh: true,
  splitsItself: false,
};

/** Calls a dataset's function, and makes a `Source` of whichever kind it returns. */
export class Opener {
  /** The iterables that have been given a position. */
  readonly #used = new WeakSet<object>();

  constructor(
    readonly create: DatasetFunction<unknown, unknown>,
    readonly setup: Setup,
  ) {}

  /** What the dataset's function opened is closed after the source, or at once if there is none. */
  async open(opening: Opening): Promise<Source> {
    const held: Resource[] = [];
    try {
      const source = await this.#open(opening, held);
      if (held.length === 0) return source;
      const close = source.close.bind(source);
      source.close = () =>
        Promise.resolve()
          .then(close)
          .finally(() => closeAll(held));
      return source;
    } catch (error) {
      await Promise.allSettled([closeAll(held)]);
      throw error;
    }
  }

  async #open(opening: Opening, held: Resource[]): Promise<Source> {
    const { epoch, earlier, ended, given } = opening.start;
    // Not awaiting what is there already lets an inline loader know its length at once.
    const making = this.#make(opening, epoch, held);
    const { fingerprint, open } = isThenable(making) ? await making : making;
    if (earlier && !isSameData(earlier.fingerprint, fingerprint)) {
      // Either this is other data than the state's, or the dataset differs from epoch to epoch.
      const { fingerprint } = await this.#make(opening, earlier.epoch, held);
      opening.tell({ type: 'opened', epoch: earlier.epoch, fingerprint });
    }
    opening.tell({ type: 'opened', epoch, fingerprint });
    return ended ? { ...NO_ROWS, place: given } : open();
  }

  #make(opening: Opening, epoch: number, held: Resource[]): Awaitable<Made> {
    const { partition, partitions } = opening.start;
    const read = new Set<string>();
    const context: DatasetContext<unknown> = {
      args: copyArgs(this.setup.args),
      get partition() {
        read.add('partition');
        return partition;
      },
      get partitions() {
        read.add('partitions');
        return partitions;
      },
      epoch,
      seed: this.setup.seed,
    };
    const { create } = this;
    const rows = create(context);
    const adapt = (dataset: unknown): Awaitable<Made> => {
      if (isPipeline(dataset)) held.push(...holdResources(dataset));
      return this.#adapt(dataset, opening, read);
    };
    return isThenable(rows) ? Promise.resolve(rows).then(adapt) : adapt(rows);
  }

  #adapt(dataset: unknown, opening: Opening, read: Set<string>): Awaitable<Made> {
    const { start, tell, hooks } = opening;
    const { partition, partitions, epoch, given } = start;
    const { seed, shuffle } = this.setup;
    const pass = { partition, partitions, shuffle, key: epochKey(seed, epoch), ...hooks };
    if ((isPipeline(dataset) || isIndexed(dataset)) && partitions > 1 && read.size === 2) {
      tell({ type: 'warning', code: 'SPLIT_TWICE', message: SPLIT_TWICE });
    }
    if (isPipeline(dataset)) return planPipeline(dataset, pass, opening);
    if (isIndexed(dataset)) {
      if ('stateDict' in dataset) throw new DogearError('INVALID_DATASET', INDEXED_WITH_STATE);
      const source = { place: given, state: undefined, fresh: false, splitsItself: false };
      return {
        fingerprint: { kind: 'indexed', length: dataset.length },
        open: () => ({ ...openIndexed(dataset, pass, given), ...source }),
      };
    }
    if (!isIterable(dataset)) throw wrongShape(dataset);
    if (shuffle) throw new DogearError('INVALID_DATASET', SHUFFLED_ITERABLE);
    return {
      fingerprint: { kind: 'iterable' },
      open: () => openIterable(dataset, opening, this.#used, () => read.has('partition')),
    };
  }
}

async function planPipeline(
  pipeline: Plannable<unknown>,
  pass: Pass,
  { start: { stateAt, latest }, saved }: Opening,
): Promise<Made> {
  const earlier = latest?.kind === 'pipeline' ? latest.plan : undefined;
  const plan = await pipeline[PLAN]({ earlier });
  return {
    fingerprint: { kind: 'pipeline', endless: plan.endless, plan: plan.fingerprint },
    async open() {
      const cursor = await openPlan(plan, pass, saved()?.datasetState);
      return {
        next: () => cursor.next(),
        state: () => ({ datasetState: cursor.state() ?? null, fetcherState: null }),
        close: () => cursor.close(),
        place: stateAt,
        fresh: plan.fresh,
        mayGain: plan.revives !== undefined,
        splitsItself: false,
      };
    },
  };
}

function wrongShape(dataset: unknown): DogearError {
  const { length, get } = Object(dataset);
  const found =
    typeof get === 'function'
      ? `an object with get() whose length is ${describe(length)}`
      : typeof dataset === 'string'
        ? 'a string'
        : describe(dataset);
  const expected = '{ length, get(index) }, a pipeline from dogear/data, or an iterable';
  const message = `A dataset's function must return ${expected}; found ${found}.`;
  return new DogearError('INVALID_DATASET', message);
}

const SPLIT_TWICE =
  "The dataset's function reads `partition` and `partitions`, but the loader splits indexed " +
  'datasets and pipelines itself. If the function splits the data too, rows are lost.';

const INDEXED_WITH_STATE =
  'An indexed dataset resumes by position, so its stateDict() would never be called. Let ' +
  'get(index, random) depend on its arguments alone, or return an iterable.';

const SHUFFLED_ITERABLE =
  'shuffle: true cannot reorder an iterable. Return { length, get } or a pipeline, such as ' +
  'from(array), or shuffle inside the iterable by `seed` and `epoch`.';
