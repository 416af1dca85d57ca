import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { CheckpointStore, StorageReader, StorageWriter } from '../../lib/checkpoint/index.js';
import { expectExact } from '../state/exact.js';
import { memory, reading, rejection, saveOnAll, saveSteps, stateAt } from './stores.js';

const WRITES = ['prepare', 'prepareStorage', 'writeBytes', 'writeTensors', 'finish'];

/** Logs the start and end of each call, which takes a turn of the event loop. */
function logged(target, methods, log, prefix = '') {
  const wrap = (method) => async (argument) => {
    log.push(`${prefix}${method}`);
    await setImmediate();
    const result = await target[method](argument);
    log.push(`${prefix}${method} done`);
    return result;
  };
  return Object.fromEntries(methods.map((method) => [method, wrap(method)]));
}

describe('a store, with a writer and a reader of the user', () => {
  it('prepares, starts both writes before it awaits either, and then finishes', async () => {
    const [storage, log] = [await memory(), []];
    await saveSteps(storage, [1], { writer: logged(new StorageWriter(storage), WRITES, log) });
    expect(log.join(', ')).toBe(
      'prepare, prepare done, prepareStorage, prepareStorage done, writeBytes, writeTensors, ' +
        'writeBytes done, writeTensors done, finish, finish done',
    );
  });

  it('prepares and finishes on rank 0 alone, before and after the work of all ranks', async () => {
    const [storage, log] = [await memory(), []];
    const open = (rank) => {
      const writer = logged(new StorageWriter(storage), WRITES, log, `${rank} `);
      return CheckpointStore.open(storage, { rank, worldSize: 3, writer });
    };
    await saveOnAll(await Promise.all([0, 1, 2].map(open)), 1);
    const ends = [...log.slice(0, 2), ...log.slice(-2)];
    expect(ends).toEqual(['0 prepare', '0 prepare done', '0 finish', '0 finish done']);
    expect(log).toHaveLength(4 + 3 * 6);
  });

  it.each(WRITES)('commits nothing when %s fails, and saves the next exactly', async (method) => {
    const storage = await memory();
    const writer = new StorageWriter(storage);
    const store = await saveSteps(storage, [1, 2], { writer });
    writer[method] = () => {
      throw new Error('refused');
    };
    await expect(store.save(3, stateAt(3))).rejects.toThrow('refused');
    expect(await store.steps()).toEqual([1, 2]);
    expect(await storage.list('parts/0000000001/0000000003')).toEqual([]);
    delete writer[method];
    await store.save(4, stateAt(4));
    expectExact((await store.load()).state, stateAt(4));
  });

  it('reads the metadata, and then starts both reads before it awaits either', async () => {
    const [storage, log] = [await memory(), []];
    await saveSteps(storage, [1]);
    const methods = ['readMetadata', 'readBytes', 'readTensors'];
    const reader = logged(new StorageReader(storage), methods, log);
    await (await reading(storage, { reader })).load();
    expect(log.slice(0, 4)).toEqual(['readMetadata', 'readMetadata done', ...methods.slice(1)]);
  });

  it('leaves only its own records in the storage when the parts go elsewhere', async () => {
    const [storage, elsewhere] = [await memory(), await memory()];
    const options = { writer: new StorageWriter(elsewhere), reader: new StorageReader(elsewhere) };
    const store = await saveSteps(storage, [1, 2, 3], options);
    expectExact((await store.load()).state, stateAt(3));
    expect(await storage.list('parts/')).toEqual([]);
  });

  it('refuses a tensor of the wrong length from the reader', async () => {
    const storage = await memory();
    const reader = new StorageReader(storage);
    reader.readTensors = async () => [new Uint8Array(4)];
    const store = await saveSteps(storage, [1], { reader });
    expect(await rejection(store.load(), 'DAMAGED_CHECKPOINT')).toContain('8000 bytes of "seen"');
  });
});

describe('a writer and a reader, by themselves', () => {
  it('exchange bytes, tensors and metadata, in the order of the requests', async () => {
    const storage = await memory();
    const [writer, reader] = [new StorageWriter(storage), new StorageReader(storage)];
    const tensors = [
      { key: 'c/a', name: 'odd', dtype: 'U8', shape: [3], data: new Uint8Array([1, 2, 3]) },
      { key: 'c/b', name: 'odd', dtype: 'BOOL', shape: [], data: new Uint8Array([1]) },
      { key: 'c/a', name: 'wide', dtype: 'F64', shape: [1], data: new Uint8Array(8).fill(4) },
    ];
    const metadata = { folder: 'c/', step: 1, worldSize: 1, parts: [] };
    await writer.writeBytes([{ key: 'c/raw', bytes: new Uint8Array([9]) }]);
    await writer.writeTensors(tensors);
    await writer.finish(metadata);
    expect(await reader.readMetadata('c/')).toEqual(metadata);
    expect(await reader.readBytes([{ key: 'c/raw' }])).toEqual([new Uint8Array([9])]);
    expect(await reader.readTensors(tensors)).toEqual(tensors.map(({ data }) => data));
    await rejection(reader.readTensors([{ ...tensors[0], name: 'other' }]), 'DAMAGED_CHECKPOINT');
    await rejection(writer.writeBytes([{ key: '../x', bytes: new Uint8Array() }]), 'INVALID_KEY');
  });
});
