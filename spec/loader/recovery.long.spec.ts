import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';
import { expectRefusal, failure, ids, MODES, open, range, read } from './drive.js';
import { warnings, written } from './drive.js';

const base = { partitions: 3, batchSize: 5 };
const calm = (args) => read(open({ ...base, args }), { epochs: 2 });

describe('a worker is replaced, and the stream does not change', () => {
  it.each([
    ['thread', 'exit', {}, 'exited with code 3'],
    ['thread', 'stray', {}, 'had an uncaught error'],
    ['thread', 'memory', { heapLimitMb: 32 }, 'ran out of memory'],
    ['thread', 'spin', { timeoutMs: 500 }, 'was silent for 500 ms'],
    ['thread', 'hang', { timeoutMs: 500, workers: 0 }, 'was silent for 500 ms'],
    ['process', 'exit', {}, 'exited with code 3'],
    ['process', 'kill', {}, 'was ended by SIGKILL'],
    ['process', 'memory', { heapLimitMb: 32 }, 'out of memory'],
    ['process', 'hang', { timeoutMs: 500 }, 'was silent for 500 ms'],
  ])('when a %s meets the fault %s', async (mode, fault, options, how) => {
    const data = { kind: 'both', size: 90 };
    const args = { ...data, faults: { 40: fault }, once: newFolder() };
    const loader = open({ ...base, args, workers: 2, mode, ...options });
    expect(await read(loader, { epochs: 2 })).toEqual(await calm(data));
    expect(warnings).toContainEqual(expect.stringMatching(`^WORKER_REPLACED: .*${how}`));
  });

  it.each(['indexed', 'iterator', 'stateless'])('when one on %s keeps dying', async (kind) => {
    const faults = Object.fromEntries([0, 31, 62, 90, 119].map((id) => [id, 'exit']));
    const args = { kind, size: 120, faults, once: newFolder() };
    const loader = open({ ...base, args, workers: 2, prefetch: 1, maxRestarts: 2 });
    expect(await read(loader, { epochs: 2 })).toEqual(await calm({ kind, size: 120 }));
  });

  it('when processes are killed from outside, at work and at rest', async () => {
    const args = { kind: 'both', size: 300 };
    const hosting = { workers: 2, mode: 'process', prefetch: 2 };
    const loader = open({ ...base, args: { ...args, host: true }, ...hosting });
    const [seen, killed] = [[], new Set()];
    while (loader.epoch < 2) {
      for await (const batch of loader) {
        seen.push(batch);
        const { pid } = batch[0];
        if (loader.step % 30 > 0 || killed.has(pid)) continue;
        killed.add(pid);
        process.kill(pid, 'SIGKILL');
      }
    }
    expect(killed.size).toBe(4);
    expect(ids(seen)).toEqual(ids(await calm(args)));
  });
});

describe('a worker is not replaced', () => {
  it.each([0, 2])('more than %i times in a row, and the state stays good', async (maxRestarts) => {
    const log = `${newFolder()}/log`;
    const data = { kind: 'iterable', size: 20 };
    const args = { ...data, faults: { 0: 'exit' }, log };
    const loader = open({ args, workers: 1, maxRestarts });
    await expectRefusal(() => read(loader), 'WORKER_DIED', 'code 3', `${maxRestarts} restart`);
    expect(readFileSync(log, 'utf8')).toBe('0:0 '.repeat(maxRestarts + 1));
    expect(ids(await read(open({ args: data }, loader.stateDict())))).toEqual(range(20));
  });

  it('for ever, when it dies at one late row', async () => {
    const args = { kind: 'indexed', size: 100, faults: { 50: 'exit' } };
    const loader = open({ args, workers: 1, batchSize: 10, prefetch: 2, maxRestarts: 1 });
    await expectRefusal(() => read(loader), 'WORKER_DIED');
    expect(loader.step).toBe(5);
  });

  it('for a slow consumer, or for a replay that takes longer than the timeout', async () => {
    const pause = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, args.millis)';
    const code = `(function* () { for (let i = 0; i < 44; i++) { ${pause}; yield i; } })()`;
    const first = open({ ...written(code, { millis: 0 }), batchSize: 40 });
    await read(first, { steps: 1 });
    const options = { ...written(code, { millis: 30 }), workers: 1, batchSize: 2, timeoutMs: 1000 };
    const rows = [];
    for await (const batch of open({ ...options, maxRestarts: 0 }, first.stateDict())) {
      if (rows.push(...batch) === 2) {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
      }
    }
    expect(rows).toEqual([40, 41, 42, 43]);
  });

  it('for large rows that are slow to make, and so keep its pipe from draining', async () => {
    const pause = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400)';
    const code = `{ length: 1000, get: () => (${pause}, new Uint8Array(8 * 2 ** 20)) }`;
    const hosting = { workers: 1, mode: 'process', partitions: 2, maxRestarts: 0 };
    // Unless reading pauses for the pipe, the first row takes longer than this to leave.
    const loader = open({
      ...written(code),
      ...hosting,
      timeoutMs: 20_000,
      batchSize: 1,
      prefetch: 100,
    });
    expect(await read(loader, { steps: 2 })).toHaveLength(2);
  });

  describe.each(['thread', 'process'])('when a %s cannot load the dataset', (mode) => {
    it.each([
      ['throw new RangeError("no such table")', { name: 'RangeError', message: 'no such table' }],
      ['process.exit(7)', { code: 'WORKER_DIED', message: expect.stringContaining('code 7') }],
      ['export default 5', { code: 'INVALID_DATASET' }],
    ])('since it says: %s', async (code, expected) => {
      const folder = newFolder();
      const count = `(await import('node:fs')).appendFileSync('${folder}/log', 'x')`;
      writeFileSync(`${folder}/data.mjs`, `${count}; ${code}`);
      const loader = open({ dataset: `${folder}/data.mjs`, workers: 1, mode });
      expect(await failure(() => read(loader))).toMatchObject(expected);
      expect(readFileSync(`${folder}/log`, 'utf8')).toBe('x');
    });
  });
});

describe.each(MODES)('an error in a dataset: %s', (_, hosting) => {
  it.each(['indexed', 'iterable'])('comes whole and at its place in an %s', async (kind) => {
    const args = { kind, size: 60, faults: { 37: 'throw' }, once: newFolder() };
    const loader = open({ ...base, args, ...hosting });
    const error = await failure(() => read(loader));
    expect(error).toBeInstanceOf(TypeError);
    expect(error).toMatchObject({ message: 'row 37 is bad', code: 'E_ROW', id: 37, partition: 1 });
    expect(error.stack).toContain('datasets.js');
    expect(error.cause).toMatchObject({ name: 'RangeError', message: 'the root of it' });
    expect(loader.step).toBe(7);

    const resumed = open({ ...base, args }, loader.stateDict());
    expect(ids(await read(resumed))).toEqual(range(60).slice(35));
    expect(ids(await read(loader))).toEqual(range(60).slice(35));
    expect(warnings).toEqual([]);
  });

  it.each(['"oops"', '{ message: "oops" }'])('is wrapped if it is %s', (thrown) => {
    const loader = open({ ...written(`Promise.reject(${thrown})`), ...hosting });
    return expectRefusal(() => read(loader), 'DATASET_FAILED', 'partition 0: "oops"');
  });

  it('keeps a field `partition` of its own', async () => {
    const code = `Promise.reject(Object.assign(new Error('no leader'), { partition: 'orders-7' }))`;
    const thrown = await failure(() => read(open({ ...written(code), ...hosting })));
    expect(thrown.partition).toBe('orders-7');
  });

  it('arrives though it holds what cannot be cloned, or itself', async () => {
    const error = `Object.assign(new AggregateError([new Error('inner')], 'outer'), { retry() {} })`;
    const code = `Promise.reject(((error) => (error.cause = error))(${error}))`;
    const thrown = await failure(() => read(open({ ...written(code), ...hosting })));
    expect([thrown.message, thrown.errors[0].message]).toEqual(['outer', 'inner']);
  });
});
