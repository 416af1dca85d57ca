/** The state that the benchmarks save, and the ways in which it changes between saves. */
import { randomFillSync } from 'node:crypto';

export interface State {
  step: number;
  weights: Float32Array[];
}

export function makeState(megabytes: number, arrays = 20): State {
  const length = Math.floor((megabytes * 1e6) / 4 / arrays);
  const weights = Array.from({ length: arrays }, () => new Float32Array(length));
  for (const array of weights) {
    // One call fills less than 2 GiB.
    for (let at = 0; at < length; at += 2 ** 28) randomFillSync(array.subarray(at, at + 2 ** 28));
  }
  return { step: 0, weights };
}

const below = (bound: number): number => Math.floor(Math.random() * bound);

function changeRun(array: Float32Array, length: number): void {
  const start = below(array.length - length);
  for (let at = start; at < start + length; at++) array[at] = Math.random();
}

export const CHANGES = {
  '0.1%, in one run of each array': (array: Float32Array) =>
    changeRun(array, Math.ceil(array.length / 1000)),
  '0.1%, scattered': (array: Float32Array) => {
    for (let count = 0; count < array.length / 1000; count++) changeRun(array, 1);
  },
  'every weight': (array: Float32Array) => changeRun(array, array.length),
};

export type ChangeName = keyof typeof CHANGES;
