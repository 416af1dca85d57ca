import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { newFolder } from '../folders.js';
import { KINDS } from './datasets.js';
import { expectRefusal, failure, ids, MODES, open, range, read } from './drive.js';
import { throughJson, warnings, written } from './drive.js';

const collect = async (loader) => (await Readable.from(loader).toArray()).flat();

describe.each(Object.keys(KINDS))('on the dataset %s', (kind) => {
  const options = { args: { kind, size: 12 }, batchSize: 4, partitions: 2 };

  it.each([4, 5])('a state on the last batch of %i has an empty rest', async (batchSize) => {
    const first = open({ ...options, batchSize });
    await read(first, { steps: 3 });
    const loader = open(options, first.stateDict());
    expect([loader.epoch, loader.step]).toEqual([0, 3]);
    expect(await collect(loader)).toEqual([]);
    expect(loader.epoch).toBe(1);
    expect(await collect(loader)).toHaveLength(12);
  });

  it('a state taken after the loop starts the next epoch', async () => {
    const first = open(options);
    await read(first);
    const loader = open(options, first.stateDict());
    expect([loader.epoch, loader.step]).toEqual([1, 3]);
    expect(await collect(loader)).toEqual(await collect(first));
  });

  it('saving straight after loading gives the same state, also once workers have begun', async () => {
    const first = open(options);
    await read(first, { steps: 1 });
    const state = throughJson(first.stateDict());
    const loader = open(options, state);
    expect(loader.stateDict()).toEqual(state);
    await loader.open();
    expect(loader.stateDict()).toEqual(state);
  });

  it('a state from before the first batch starts at the first row', async () => {
    expect(await read(open(options, open(options).stateDict()))).toEqual(await read(open(options)));
  });

  it('more partitions than rows give each row once', async () => {
    const few = { args: { kind, size: 3 }, partitions: 8, batchSize: 2 };
    const first = open(few);
    const head = await read(first, { steps: 1 });
    expect(ids([...head, ...(await read(open(few, first.stateDict())))])).toEqual([0, 1, 2]);
  });

  it('no rows make epochs without batches', async () => {
    const loader = open({ args: { kind, size: 0 } });
    expect(await read(loader, { epochs: 3 })).toEqual([]);
    expect([loader.epoch, loader.step]).toEqual([3, 0]);
  });
});

describe('a loop', () => {
  const options = { args: { kind: 'iterable', size: 12 }, batchSize: 2 };

  it('goes on after a break, and making an iterator changes nothing', async () => {
    const loader = open(options);
    await read(loader, { steps: 2 });
    const state = loader.stateDict();
    await loader[Symbol.asyncIterator]().return();
    expect(loader.stateDict()).toEqual(state);
    expect(ids(await read(loader))).toEqual(range(12).slice(4));
  });

  it('shares the epoch with another, and ends with it', async () => {
    const loader = open({ ...options, workers: 2 });
    const both = await Promise.all([collect(loader), collect(loader), loader.open()]);
    expect(ids(both.slice(0, 2)).sort((a, b) => a - b)).toEqual(range(12));
    expect(loader.epoch).toBe(1);
  });

  it.each(MODES)('follows a state that is loaded while it waits: %s', async (_, hosting) => {
    const loader = open({ ...options, partitions: 2, ...hosting });
    await read(loader, { steps: 1 });
    const state = loader.stateDict();
    await read(loader);
    const batches = loader[Symbol.asyncIterator]();
    const pending = batches.next();
    loader.loadStateDict(state);
    expect(ids([(await pending).value])).toEqual([2, 3]);
  });

  it('leaves out of the state the rows of a batch that is not yet full', async () => {
    let release;
    const gate = new Promise((resolve) => (release = resolve));
    const get = vi.fn(async (index) => (index === 7 ? gate.then(() => 7) : index));
    const loader = open({ dataset: () => ({ length: 12, get }), batchSize: 4 });
    const reading = read(loader, { steps: 2 });
    await vi.waitFor(() => expect(get).toHaveBeenCalledWith(7, expect.anything()));
    await setTimeout(30);
    const state = loader.stateDict();
    release();
    await reading;
    loader.loadStateDict(state);
    expect((await read(loader)).flat()).toEqual(range(12).slice(4));
  });

  it('throws once the loader is closed, and the state stays good', async () => {
    const loader = open({ ...options, workers: 1 });
    await read(loader, { steps: 1 });
    await loader[Symbol.asyncDispose]();
    await expectRefusal(() => read(loader), 'CLOSED');
    expect(ids(await read(open(options, loader.stateDict())))).toEqual(range(12).slice(2));
  });

  it("throws a signal's reason, even while a worker is stuck", async () => {
    const args = { kind: 'indexed', size: 9, faults: { 0: 'hang' } };
    const loader = open({ args, workers: 1, signal: AbortSignal.timeout(200) });
    expect((await failure(() => read(loader))).name).toBe('TimeoutError');
  });

  it('feeds a stream, and with no high-water mark reads no batch ahead of it', async () => {
    const loader = open(options);
    let step = 0;
    for await (const batch of Readable.from(loader, { highWaterMark: 0 })) {
      await setTimeout(1);
      expect([batch[0].id, loader.step]).toEqual([2 * step, ++step]);
    }
    expect(step).toBe(6);
  });
});

describe("a dataset's function", () => {
  it.each(MODES)('is called once per partition and epoch: %s', async (_, hosting) => {
    const log = `${newFolder()}/log`;
    const args = { kind: 'iterable', size: 20, log };
    await read(open({ args, partitions: 3, batchSize: 3, ...hosting }), { epochs: 2 });
    const calls = readFileSync(log, 'utf8').trim().split(' ');
    expect(calls.sort()).toEqual(['0:0', '0:1', '0:2', '1:0', '1:1', '1:2']);
  });

  it.each(MODES)('gets its own copy of args, with their types: %s', async (_, hosting) => {
    const code = '[[context.partition, args.list.push(0), Buffer.isBuffer(args.bytes)]]';
    const options = written(code, { list: [], bytes: Buffer.from('x') });
    const rows = await collect(open({ ...options, partitions: 4, ...hosting }));
    expect(rows).toEqual(range(4).map((partition) => [partition, 1, true]));
  });

  it.each(MODES)('has its generator cleaned up on close: %s', async (_, hosting) => {
    const file = `${newFolder()}/closed`;
    const write = `process.getBuiltinModule('fs').writeFileSync(args.file, 'yes')`;
    const code = `(function* () { try { for (;;) yield 1; } finally { ${write}; } })()`;
    const loader = open({ ...written(code, { file }), ...hosting, partitions: 1 });
    await read(loader, { steps: 1 });
    await loader.close();
    expect(readFileSync(file, 'utf8')).toBe('yes');
  });

  it('may give another length in each epoch, also across a resume', async () => {
    const dataset = ({ epoch }) => ({ length: 2 + epoch, get: (index) => index });
    const first = open({ dataset, batchSize: 1 });
    await read(first);
    expect(first.length).toBe(3);
    expect(await collect(open({ dataset }, first.stateDict()))).toEqual([0, 1, 2]);
  });
});

describe("an iterable's state", () => {
  it('is read only while it rests at a yield', async () => {
    const seen = new Set();
    const dataset = () => ({
      phase: 'before',
      async *[Symbol.asyncIterator]() {
        for (const id of range(5)) {
          this.phase = 'working';
          await setTimeout(15);
          this.phase = 'resting';
          yield id;
        }
        this.phase = 'after';
      },
      stateDict() {
        return seen.add(this.phase).size;
      },
      loadStateDict() {},
    });
    await read(open({ dataset }));
    expect([...seen]).toEqual(['resting']);
  });

  it('may start from chance, since it is taken with the first row', async () => {
    const dataset = () => ({
      at: Math.random(),
      *[Symbol.iterator]() {
        for (;;) yield this.at++;
      },
      stateDict() {
        return this.at;
      },
      loadStateDict(at) {
        this.at = at;
      },
    });
    const first = open({ dataset, batchSize: 1, prefetch: 50 });
    await read(first, { steps: 1 });
    const second = open({ dataset, batchSize: 1 }, first.stateDict());
    expect(await read(second, { steps: 3 })).toEqual(await read(first, { steps: 3 }));
  });

  it('is replayed if there is none, with one warning', async () => {
    const options = { args: { kind: 'stateless', size: 12 }, partitions: 3, batchSize: 4 };
    const first = open(options);
    await read(first, { steps: 1 });
    expect(warnings).toEqual([]);
    expect(ids(await read(open(options, first.stateDict())))).toEqual(range(12).slice(4));
    expect(warnings).toEqual([expect.stringMatching(/^REPLAY: /)]);
  });
});

describe('reading ahead', () => {
  async function readsAfter(steps, options) {
    const reads = new Int32Array(new SharedArrayBuffer(4));
    const loader = open({ args: { kind: 'indexed', size: 1e9, reads }, ...options });
    await read(loader, { steps });
    // It has settled when two looks agree.
    for (let seen; seen !== reads[0]; await setTimeout(150)) seen = reads[0];
    return reads[0] - steps * 32;
  }

  it('keeps each worker to `prefetch` batches', async () => {
    const ahead = await readsAfter(100, { workers: 2, prefetch: 4 });
    expect(ahead).toBeGreaterThan(0);
    expect(ahead).toBeLessThanOrEqual(2 * 4 * 32);
  });

  it('keeps cheap rows to two chunks a partition by default', async () => {
    expect(await readsAfter(1000, { workers: 2 })).toBeLessThanOrEqual(2 * 2 * 512);
  });

  it.each([0, 1])('keeps to a few batches once rows turn large: %i workers', async (workers) => {
    const reads = new Int32Array(new SharedArrayBuffer(4));
    const row = `(Atomics.add(args.reads, 0, 1), index < 6000 ? '' : 'x'.repeat(2 ** 20))`;
    const options = written(`{ length: 1e9, get: (index) => ${row} }`, { reads });
    await read(open({ ...options, workers, batchSize: 8 }), { steps: 6000 / 8 + 1 });
    for (let seen; seen !== reads[0]; await setTimeout(150)) seen = reads[0];
    expect(reads[0] - 6008).toBeLessThanOrEqual(4 * 8);
  });
});
