import { shareOf } from '../../data/indexed.js';
import { DogearError } from '../../errors.js';
import { checkLoaderState, hostedBy, startOf, VERSION } from './loader-state.js';
import type { LoaderState, Position, Quota } from './loader-state.js';
import type { LoaderSettings } from '../settings.js';

export function freshState(settings: LoaderSettings): LoaderState {
  const { seed, shuffle, rank, worldSize, workers } = settings;
  const { partitions = Math.max(1, workers) * worldSize } = settings;
  if (worldSize > partitions) {
    const problem = `worldSize may not exceed partitions; found ${worldSize} and ${partitions}.`;
    throw new DogearError('INVALID_ARGUMENT', `${problem} Each rank needs a partition.`);
  }
  const positions = hostedBy(rank, worldSize, partitions).map(startOf);
  const world = { version: VERSION, seed, shuffle, partitions, rank, worldSize };
  return { ...world, step: 0, data: [], quota: null, positions };
}

/** Makes this rank's state from its own, or from those of all ranks of a world of any size. */
export function resumedState(saved: unknown, settings: LoaderSettings): LoaderState {
  const states = (Array.isArray(saved) ? [...saved] : [saved]).map((state) => {
    checkLoaderState(state);
    return state;
  });
  if (states.length === 0) refuse('loadStateDict found an empty list. Pass a state for each rank.');
  const { rank, worldSize } = settings;
  const { partitions = states[0].partitions } = settings;
  for (const state of states) {
    checkSame('seed', state.seed, settings.seed);
    checkSame('shuffle', state.shuffle, settings.shuffle);
    checkSame('partitions', state.partitions, partitions);
  }
  if (worldSize > partitions) {
    const advice = 'To grow later, start with more partitions than ranks.';
    refuse(`The state has ${partitions} partition(s), too few for ${worldSize} ranks. ${advice}`);
  }
  const own = states.find((state) => state.rank === rank && state.worldSize === worldSize);
  if (!own || states.length > 1) checkComplete(states, settings);
  const data = states.flatMap((state) => state.data);
  // A rank that had not seen the data yet is held to what the others saw.
  if (own) return own.data.length > 0 ? own : { ...own, data };

  const positions = states.flatMap((state) => state.positions);
  positions.sort((a, b) => a.partition - b.partition);
  const steps = states.map((state) => state.step);
  const whole = { ...states[0], rank, worldSize, positions, data, step: Math.max(...steps) };
  const inLockStep = new Set(steps).size === 1;
  return {
    ...whole,
    quota: inLockStep ? evenQuota(whole) : null,
    positions: hostedBy(rank, worldSize, partitions).map((partition) => positions[partition]),
  };
}

function checkSame(option: string, saved: unknown, now: unknown): void {
  if (saved === now) return;
  const advice = `Set ${option}: ${saved}, or start afresh without the state.`;
  refuse(`The state was taken with ${option}: ${saved}, but this loader has ${now}. ${advice}`);
}

function checkComplete(states: LoaderState[], { rank, worldSize }: LoaderSettings): void {
  const ranks = new Set(states.map((state) => state.rank));
  const size = states[0].worldSize;
  const isOneWorld = states.every((state) => state.worldSize === size);
  if (isOneWorld && states.length === size && ranks.size === size) return;
  const missing = hostedBy(0, 1, size).filter((each) => !ranks.has(each));
  const found = states.map((state) => `rank ${state.rank} of ${state.worldSize}`);
  refuse(
    `This loader is rank ${rank} of ${worldSize}, and was given the state of ${list(found)}` +
      (isOneWorld && missing.length > 0 ? `, without rank ${list(missing)}. ` : '. ') +
      "Pass this rank's own state, or an array with one state of every rank that saved.",
  );
}

/**
 * Ranks that ran in lock step may inherit uneven rests of the epoch. For `dropLast` to keep them in
 * step, each may go on for as many rows as the one that has the fewest left.
 */
function evenQuota({ positions, data, rank, worldSize, partitions }: LoaderState): Quota | null {
  const epoch = positions.reduce((lowest, each) => Math.min(lowest, each.epoch), Infinity);
  const fingerprint = data.find((each) => each.epoch === epoch)?.fingerprint;
  if (fingerprint?.kind !== 'indexed') return null;
  const sum = (host: number, count: (position: Position) => number): number =>
    hostedBy(host, worldSize, partitions)
      .map((partition) => positions[partition])
      .reduce((total, position) => total + (position.epoch === epoch ? count(position) : 0), 0);
  const rests = hostedBy(0, 1, worldSize).map((host) =>
    sum(host, ({ partition, given }) => shareOf(fingerprint.length, partition, partitions) - given),
  );
  return { epoch, rows: sum(rank, ({ given }) => given) + Math.min(...rests) };
}

function list(items: unknown[]): string {
  return items.slice(0, 8).join(', ') + (items.length > 8 ? ` and ${items.length - 8} more` : '');
}

function refuse(message: string): never {
  throw new DogearError('WRONG_STATE', message);
}
