/** What `stateDict()` gives. Users store it, so every later release must read version 1. */
import { describe, DogearError } from '../../errors.js';
import { isCount } from '../../state/encoding.js';
import type { WorkerState } from '../../state/snapshots.js';
import { isObject } from '../../state/values.js';
import { countBeyondJson } from './beyond-json.js';
import type { EpochData } from './fingerprints.js';

export const VERSION = 1;
export const MOST_PARTITIONS = 2 ** 20;

/**
 * Where one rank's loader stands, as plain data. It has more fields than these: store it whole.
 *
 * @example
 * const state: LoaderState = loader.stateDict();
 * new DataLoader(options).loadStateDict(state);
 */
export interface LoaderState {
  /** The version of the state's format. */
  version: number;
  /** The batches that had been handed out, over all epochs. */
  step: number;
  /** How many partitions the run has, over all ranks. */
  partitions: number;
  /** The rank that this state is of. */
  rank: number;
  /** How many ranks there were. */
  worldSize: number;
  /** @internal */
  seed: number;
  /** @internal */
  shuffle: boolean;
  /** @internal */
  data: EpochData[];
  /** @internal */
  quota: Quota | null;
  /** @internal */
  positions: Position[];
}

/** The rows that `dropLast` allows a rank in the epoch in which the world size changed. */
export interface Quota {
  epoch: number;
  rows: number;
}

export interface Position<State = DatasetState> {
  partition: number;
  epoch: number;
  /** The rows that the consumer has had in this epoch. */
  given: number;
  ended: boolean;
  /** The broken rows that were left out, in all epochs. */
  skipped: number;
  /** The state after the first `stateAt` of those rows. A resume reads the others and drops them. */
  stateAt: number;
  state: State | null;
  /** Counts what in `state` would not survive JSON, so that a resume can tell if it did not. */
  beyondJson: number;
}

export type DatasetState = Omit<WorkerState, 'workerId'>;

export function startOf(partition: number): Position {
  const unread = { given: 0, ended: false, skipped: 0, stateAt: 0, state: null, beyondJson: 0 };
  return { partition, epoch: 0, ...unread };
}

export function hostedBy(rank: number, worldSize: number, partitions: number): number[] {
  const length = Math.ceil((partitions - rank) / worldSize);
  return Array.from({ length }, (_, index) => rank + index * worldSize);
}

/** Throws unless the value is whole, and as some loader's `stateDict()` could have made it. */
export function checkLoaderState(value: unknown): asserts value is LoaderState {
  const state = value as LoaderState;
  if (!isObject(state) || !isCount(state.version)) {
    const hint = typeof value === 'string' ? ', which may need JSON.parse' : '';
    const found = typeof value === 'string' ? 'a string' : describe(value);
    refuse(`loadStateDict takes what stateDict() returned; found ${found}${hint}.`);
  }
  if (state.version !== VERSION) {
    const message = `The loader state has version ${state.version}; this release reads ${VERSION}.`;
    throw new DogearError('UNSUPPORTED_VERSION', `${message} Upgrade Dogear.`);
  }
  const { seed, shuffle, partitions, rank, worldSize, step, data, quota, positions } = state;
  expect('settings', [seed, partitions, rank, worldSize, step].every(isCount));
  expect('settings', typeof shuffle === 'boolean');
  expect('rank', rank < worldSize && worldSize <= partitions && partitions <= MOST_PARTITIONS);
  expect('data', Array.isArray(data) && data.every(isEpochData));
  expect('quota', quota === null || (isCount(quota?.epoch) && isCount(quota.rows)));
  const hosted = hostedBy(rank, worldSize, partitions);
  expect('positions', Array.isArray(positions) && positions.length === hosted.length);
  hosted.forEach((partition, index) => checkPosition(positions[index], partition));
}

function isEpochData(data: EpochData | undefined): boolean {
  const kind = data?.fingerprint?.kind;
  if (kind === undefined || !isCount(data?.epoch)) return false;
  const { fingerprint } = data;
  if (fingerprint.kind === 'indexed') return isCount(fingerprint.length);
  return kind === 'pipeline' || kind === 'iterable';
}

function checkPosition(position: Position, partition: number): void {
  const name = `position of partition ${partition}`;
  expect(name, position?.partition === partition);
  const { epoch, given, ended, skipped, stateAt, state, beyondJson } = position;
  expect(name, [epoch, given, skipped, stateAt, beyondJson].every(isCount) && stateAt <= given);
  expect(name, typeof ended === 'boolean' && (stateAt > 0 ? isObject(state) : state === null));
  if (countBeyondJson(state, true) >= beyondJson) return;
  refuse(
    `The state of partition ${partition} held Maps, Sets, Dates, binary data, bigints, numbers that ` +
      'are not finite or lists with undefined, and has lost some, as it would in JSON. Store it with ' +
      "CheckpointStore or v8.serialize, or keep the dataset's state to what JSON holds.",
  );
}

function expect(part: string, isSound: boolean): void {
  if (isSound) return;
  refuse(`The loader state is damaged, in its ${part}. Store it whole, as stateDict() gave it.`);
}

function refuse(message: string): never {
  throw new DogearError('WRONG_STATE', message);
}
