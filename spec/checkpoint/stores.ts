import { expect, onTestFinished, vi } from 'vitest';
import { CheckpointStore, StorageWriter } from '../../lib/checkpoint/index.js';
import { DogearError } from '../../lib/errors.js';
import { openStorage } from '../../lib/storage/index.js';
import { times } from '../state/exact.js';

export const memory = () => openStorage('memory:');

/** Large enough that a delta is the better way to save the next. */
export const stateAt = (step, rank = 0) => ({
  step,
  rank,
  seen: new Uint32Array(2000).map((_, i) => (i < step ? 7 * i + rank + 1 : 0)),
});

export async function saveSteps(location, steps, options = {}) {
  const store = await CheckpointStore.open(location, options);
  for (const step of steps) await store.save(step, stateAt(step));
  return store;
}

/** A store in memory, and the metadata of each part that its rank 0 has written. */
export async function recordingStore(options = {}) {
  const [storage, parts] = [await memory(), []];
  const writer = new StorageWriter(storage);
  writer.finish = (metadata) => {
    parts.push(metadata.parts[0]);
    return StorageWriter.prototype.finish.call(writer, metadata);
  };
  return { storage, parts, store: await CheckpointStore.open(storage, { ...options, writer }) };
}

export const reading = (location, options = {}) =>
  CheckpointStore.open(location, { ...options, readOnly: true });

export const openRanks = (location, worldSize, options = {}) =>
  Promise.all(
    times(worldSize, (rank) => CheckpointStore.open(location, { ...options, rank, worldSize })),
  );

export const saveOnAll = (stores, step) =>
  Promise.all(stores.map((store, rank) => store.save(step, stateAt(step, rank))));

export async function flipBit(storage, key, at?) {
  const bytes = await storage.get(key);
  bytes[at ?? bytes.length >> 1] ^= 1;
  await storage.put(key, bytes);
}

export async function contents(storage) {
  const keys = await storage.list('');
  return new Map(await Promise.all(keys.map(async (key) => [key, await storage.get(key)])));
}

export async function copyOf(storage) {
  const copy = await memory();
  for (const [key, bytes] of await contents(storage)) await copy.put(key, bytes);
  return copy;
}

/** A storage whose calls each go through `around(method, key, proceed)`. */
export function intercept(storage, around) {
  const methods = ['get', 'put', 'putIfAbsent', 'list', 'delete', 'deletePrefix'].map((method) => [
    method,
    async (key, ...rest) => around(method, key, () => storage[method](key, ...rest)),
  ]);
  return { url: storage.url, ...Object.fromEntries(methods) };
}

/** Expects a DogearError with the code, and returns its message. */
export async function rejection(promise, code) {
  const error = await promise.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(DogearError);
  expect(`${error.code}: ${error.message}`).toMatch(new RegExp(`^${code}: `));
  return error.message;
}

/** Collects this test's warnings as `CODE: message`, in place of printing them. */
export function catchWarnings() {
  const warnings = [];
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation((message, { code }) => {
    warnings.push(`${code}: ${message}`);
  });
  onTestFinished(() => spy.mockRestore());
  return warnings;
}
