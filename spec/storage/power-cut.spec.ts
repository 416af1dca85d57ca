import assert from 'node:assert';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Storage } from '../../lib/storage/index.js';
import type { Disk } from './disk.js';
import { cutPowerEverywhere, type Workload } from './power-cut.js';
import { bytes, contents } from './storage-suite.js';

type Write = { method: 'put' | 'putIfAbsent' | 'delete'; key: string; value?: string };

/** Each key must hold its last confirmed value, or the whole of one that was being written since. */
class Writes implements Workload {
  readonly #allowed = new Map<string, (string | undefined)[]>();

  constructor(
    readonly script: (writes: Writes, open: () => Storage, disk: Disk) => Promise<unknown>,
  ) {}

  async run(open: () => Storage, disk: Disk) {
    await this.script(this, open, disk);
  }

  async make(storage: Storage, { method, key, value }: Write) {
    if (method === 'delete') value = undefined;
    this.#allowed.set(key, [...(this.#allowed.get(key) ?? [undefined]), value]);
    const written = await storage[method](key, bytes(value ?? ''));
    this.#allowed.set(key, [written === false ? (await contents(storage))[key] : value]);
    // A call, and so a cut, before the next write loosens the promise.
    await storage.list('nothing');
  }

  promises() {
    const allowed = new Map(this.#allowed);
    return async (storage: Storage) => {
      const found = await contents(storage);
      for (const key of new Set([...allowed.keys(), ...Object.keys(found)])) {
        assert(allowed.get(key)?.includes(found[key]), `Broken promise: ${key} is ${found[key]}`);
      }
    };
  }
}

const inTurn = (...list: Write[]) =>
  new Writes(async (writes, open) => {
    const storage = open();
    for (const write of list) await writes.make(storage, write);
  });

describe('File storage, with the power cut at every call', () => {
  it('keeps each confirmed write and delete, and shows no part of another', async () => {
    const write = fc.record({
      method: fc.constantFrom('put', 'putIfAbsent', 'delete'),
      key: fc.constantFrom('top', 'a/1', 'a/2', 'a/b/c/1', 'd/1'),
      value: fc.string({ minLength: 1, maxLength: 150, size: 'max' }),
    });
    for (const list of fc.sample(fc.array(write, { minLength: 8, maxLength: 8 }), 12)) {
      expect((await cutPowerEverywhere(inTurn(...list))).cuts).toBeGreaterThan(100);
    }
  });

  it('keeps a write into a folder that another process is emptying', async () => {
    for (let delay = 0; delay < 60; delay += 3) {
      const race = new Writes(async (writes, open) => {
        const [writer, deleter] = [open(), open()];
        await writes.make(writer, { method: 'put', key: 'a/b/old', value: '1' });
        const writing = writes.make(writer, { method: 'putIfAbsent', key: 'a/b/new', value: '2' });
        for (let turn = 0; turn < delay; turn++) await undefined;
        await Promise.all([writing, writes.make(deleter, { method: 'delete', key: 'a/b/old' })]);
      });
      expect((await cutPowerEverywhere(race)).cuts).toBeGreaterThan(100);
    }
  });

  it('keeps what it confirms on top of the unsynced work of a killed process', async () => {
    for (let calls = 1; calls < 30; calls++) {
      const afterKill = new Writes(async (writes, open, disk) => {
        const cut = disk.before;
        await new Promise((killed, failed) => {
          let made = 0;
          disk.before = () => (++made < calls ? undefined : new Promise(() => killed(null)));
          writes
            .make(open(), { method: 'putIfAbsent', key: 'a/b/1', value: 'first' })
            .then(killed, failed);
        });
        disk.before = cut;
        await writes.make(open(), { method: 'putIfAbsent', key: 'a/b/1', value: 'second' });
      });
      expect((await cutPowerEverywhere(afterKill)).cuts).toBeGreaterThan(30);
    }
  });

  const put: Write = { method: 'put', key: 'a/b/1', value: 'old' };
  it.each<[string, Write[], number]>([
    ['put', [put], 6],
    ['putIfAbsent', [{ ...put, method: 'putIfAbsent' }], 6],
    [
      'a put and a put over it',
      [
        { ...put, key: '1' },
        { ...put, key: '1', value: 'new' },
      ],
      6,
    ],
    ['a put and a delete', [put, { ...put, method: 'delete' }], 7],
  ])('breaks a promise without any one of the syncs of %s', async (_, list, count) => {
    expect((await cutPowerEverywhere(inTurn(...list))).syncs).toBe(count);
    for (let sync = 0; sync < count; sync++) {
      await expect(cutPowerEverywhere(inTurn(...list), sync)).rejects.toThrow('Broken promise');
    }
  });
});
