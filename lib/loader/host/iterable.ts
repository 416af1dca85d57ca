import { END, isThenable, type Awaitable } from '../../data/plan.js';
import { describe, DogearError } from '../../errors.js';
import { isObject } from '../../state/values.js';
import type { DatasetState } from '../position/loader-state.js';
import type { Opening, Source } from './source.js';

type AnyIterable = Partial<AsyncIterable<unknown> & Iterable<unknown>>;

interface Stateful {
  stateDict(): Awaitable<unknown>;
  loadStateDict(state: unknown): Awaitable<void>;
}

/** Methods that mark an iterator, a Node stream and a web stream. Each can be read only once. */
const ONE_SHOT = ['next', 'on', 'getReader'];

export function isIterable(value: unknown): value is AnyIterable {
  return isObject(value) && (Symbol.asyncIterator in value || Symbol.iterator in value);
}

/** Loads the iterable's state, makes its iterator, and then loads the state of that. */
export async function openIterable(
  iterable: AnyIterable,
  opening: Opening,
  used: WeakSet<object>,
  hasReadPartition: () => boolean,
): Promise<Source> {
  const { start, tell } = opening;
  const saved = opening.saved();
  const outer = asStateful(iterable, 'iterable');
  const hasPosition = outer || ONE_SHOT.some((method) => method in iterable);
  if (hasPosition) claim(iterable, used);
  if (saved && !outer && saved.datasetState !== null) throw changedShape('iterable', true);
  if (saved) await outer?.loadStateDict(saved.datasetState);

  const iterator = iterable[Symbol.asyncIterator]?.() ?? iterable[Symbol.iterator]?.();
  if (typeof iterator?.next !== 'function') {
    refuse(`The iterable's iterator must have next(); found ${describe(iterator)}.`);
  }
  if (iterator !== iterable) claim(iterator, used);
  const inner = iterator === iterable ? undefined : asStateful(iterator, 'iterator');
  if (saved && !inner !== !saved.fetcherState) throw changedShape('iterator', !inner);
  if (saved && !inner && !outer) throw changedShape('iterable', true);
  if (saved) await inner?.loadStateDict(saved.fetcherState?.datasetIterState);
  if (!outer && !inner && start.given > 0) {
    tell({ type: 'warning', code: 'REPLAY', message: REPLAY });
  }

  let isDone = false;
  let mustSplit = start.partitions > 1 && start.given === 0;
  const toRow = (result: IteratorResult<unknown>): unknown => {
    if (!isObject(result)) refuse(`next() must give { value, done }; found ${describe(result)}.`);
    if ((isDone = Boolean(result.done))) return END;
    if (mustSplit && !hasReadPartition()) refuse(unsplit(start.partitions));
    mustSplit = false;
    return result.value;
  };
  const state = async (): Promise<DatasetState> => ({
    datasetState: outer ? await stateOf(outer) : null,
    fetcherState: inner ? { datasetIterState: await stateOf(inner), fetcherEnded: false } : null,
  });
  return {
    next() {
      const result = iterator.next();
      return isThenable(result) ? result.then(toRow) : toRow(result);
    },
    state: outer || inner ? state : undefined,
    async close() {
      if (!isDone) await iterator.return?.();
    },
    place: start.stateAt,
    fresh: false,
    splitsItself: start.partitions > 1,
  };
}

function asStateful(value: object, name: string): Stateful | undefined {
  const [saves, loads] = ['stateDict', 'loadStateDict'].map(
    (method) => typeof Reflect.get(value, method) === 'function',
  );
  if (saves === loads) return saves ? (value as Stateful) : undefined;
  const [has, lacks] = saves ? ['stateDict', 'loadStateDict'] : ['loadStateDict', 'stateDict'];
  refuse(`The ${name} has ${has}() but no ${lacks}(). Give it both.`);
}

async function stateOf(stateful: Stateful): Promise<unknown> {
  const state = await stateful.stateDict();
  if (state === undefined) refuse('stateDict() returned undefined. Return the state, or null.');
  return state;
}

/** A position that two partitions or epochs shared would lose rows without a sign. */
function claim(iterable: object, used: WeakSet<object>): void {
  if (used.has(iterable)) {
    const problem =
      "The dataset's function returned an iterable or iterator that it had returned before.";
    refuse(`${problem} Each partition and epoch needs its own: make it inside the function.`);
  }
  used.add(iterable);
}

function changedShape(name: string, hadState: boolean): DogearError {
  const [then, now] = hadState ? ['a', 'none'] : ['no', 'one'];
  const problem = `The state was taken on an ${name} with ${then} stateDict(); this one has ${now}.`;
  return new DogearError('WRONG_DATA', `${problem} Use that dataset, or start afresh.`);
}

function unsplit(partitions: number): string {
  return (
    `The iterable gave a row without reading \`partition\`, so each of the ${partitions} ` +
    'partitions would give every row. Yield only rows with index % partitions === partition, ' +
    'or set partitions: 1.'
  );
}

const REPLAY =
  'The iterable has no stateDict(), so it resumes by reading its epoch again up to where it ' +
  'was. That is slow, and exact only if it gives the same rows each time.';

function refuse(message: string): never {
  throw new DogearError('INVALID_DATASET', message);
}
