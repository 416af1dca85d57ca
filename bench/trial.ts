import { isDeepStrictEqual } from 'node:util';
import { timed, type Entrant } from './race.js';
import type { Connect } from './senders.js';
import { random, type Workload } from './workloads.js';

export interface Trial {
  entrant: Entrant;
  isRight(): boolean;
  largestMessage(): number;
}

/** Runs a workload over a link. Every trial of a workload sees the same states. */
export function trial(workload: Workload, connect: Connect, scale = 1): Trial {
  const next = random(1);
  const state = workload.init(next, scale) as Record<string, unknown>;
  const link = connect(state);
  let largest = 0;
  const send = (): number => {
    const bytes = link.send(state);
    largest = Math.max(largest, bytes);
    return bytes;
  };
  return {
    entrant: timed(() => workload.step(state, next), send),
    isRight: () => isDeepStrictEqual(inOrder(link.received()), inOrder(state)),
    largestMessage: () => largest,
  };
}

/** As `trial`, with the write on the clock too, since that is where a tracked state does its work. */
export function trialWithWrites(
  workload: Workload,
  connect: Connect,
  scale = 1,
  wrap = (state: object): object => state,
): Omit<Trial, 'largestMessage'> {
  const next = random(1);
  const state = wrap(workload.init(next, scale) as object);
  const link = connect(state);
  link.send(state); // A tracker's first look at a state reads all of it.
  const step = (): number => {
    workload.step(state, next);
    return link.send(state);
  };
  return {
    entrant: timed(() => workload.rewind?.(state) && link.send(state), step),
    isRight: () => isDeepStrictEqual(inOrder(link.received()), inOrder(state)),
  };
}

/** `isDeepStrictEqual` ignores the order of a Map, which is the whole point of an LRU cache. */
function inOrder(state: unknown): unknown[] {
  return Object.entries(state as object).map(([key, value]) => [
    key,
    value instanceof Map || value instanceof Set ? [...value] : value,
  ]);
}

export function requireRight(name: string, ...trials: Pick<Trial, 'isRight'>[]): void {
  if (!trials.every((each) => each.isRight())) throw new Error(`The receiver is wrong on ${name}.`);
}
