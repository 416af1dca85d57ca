import { expect } from 'vitest';
import { Pipeline } from '../../lib/data/pipeline.js';
import { END, PLAN } from '../../lib/data/plan.js';
import { epochKey } from '../../lib/data/random.js';
import { DogearError } from '../../lib/state/index.js';
import { times } from '../state/exact.js';

export const range = (length) => times(length, (index) => index);
export const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
export const viaJson = (value) => JSON.parse(JSON.stringify(value));

export function passOf({ seed = 0, ...pass } = {}) {
  const key = epochKey(seed, 0);
  const unheard = { skip() {}, uncertain() {}, replaying: () => false };
  return { partition: 0, partitions: 1, shuffle: false, key, ...unheard, ...pass };
}

/** Opens a pipeline as the loader does for one partition. */
export async function open(pipeline, { state, ...pass } = {}) {
  return (await pipeline[PLAN]()).open(passOf(pass), state);
}

export async function pull(cursor, most = Infinity) {
  const rows = [];
  while (rows.length < most) {
    const row = await cursor.next();
    if (row === END) break;
    rows.push(row);
  }
  return rows;
}

export async function read(pipeline, { most, ...options } = {}) {
  const cursor = await open(pipeline, options);
  try {
    return await pull(cursor, most);
  } finally {
    await cursor.close();
  }
}

export function readEach(pipeline, partitions, options) {
  const each = (partition) => read(pipeline, { ...options, partition, partitions });
  return Promise.all(times(partitions, each));
}

export async function stateAfter(pipeline, rows, options) {
  const cursor = await open(pipeline, options);
  await pull(cursor, rows);
  return viaJson(cursor.state());
}

/** Expects a DogearError with the code, and returns its message. */
export async function rejection(promise, code) {
  const error = await promise.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DogearError);
  expect(error.code).toBe(code);
  return error.message;
}

/** Passes a pipeline on, and lists in `faults` each way in which its reader breaks the contract. */
export function watched(pipeline, faults, cursors = new Set()) {
  return new Pipeline(
    async () => {
      const plan = await pipeline[PLAN]();
      async function openWatched(pass, state) {
        const input = await plan.open(pass, state);
        let status = 'ready';
        const enter = (method, ...allowed) => {
          if (!allowed.includes(status)) faults.push(`${method}() when ${status}`);
        };
        const cursor = {
          async next() {
            enter('next', 'ready');
            status = 'busy';
            try {
              const row = await input.next();
              status = row === END ? 'ended' : 'ready';
              return row;
            } catch (error) {
              status = 'failed';
              throw error;
            }
          },
          state() {
            enter('state', 'ready', 'ended');
            return input.state();
          },
          close() {
            enter('close', 'ready', 'ended', 'failed');
            status = 'closed';
            cursors.delete(cursor);
            return input.close();
          },
        };
        cursors.add(cursor);
        return cursor;
      }
      return { ...plan, open: openWatched };
    },
    { inputs: [pipeline] },
  );
}
