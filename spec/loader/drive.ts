import { DogearError } from 'dogear';
import { DataLoader } from 'dogear/loader';
import { beforeEach, expect, onTestFinished, vi } from 'vitest';
import dataset, { evaluated } from './datasets.js';

export const MODES = [
  ['inline', { workers: 0 }],
  ['thread', { workers: 2 }],
  ['process', { workers: 2, mode: 'process' }],
];

/** Each test's warnings, as `CODE: message`. They are kept off the terminal. */
export const warnings = [];
beforeEach(() => {
  warnings.length = 0;
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation((message, options) => {
    warnings.push(`${options.code}: ${message}`);
  });
  return () => spy.mockRestore();
});

/** A loader that is closed when the test ends. By default it reads datasets.js. */
export function open(options, state?) {
  const loader = new DataLoader({ dataset, ...options });
  onTestFinished(() => loader.close());
  if (state) loader.loadStateDict(state);
  return loader;
}

/** Options for a dataset that is written as an expression, so that workers can run it too. */
export const written = (code, args = {}) => ({ dataset: evaluated, args: { code, ...args } });

/** Reads up to `steps` batches, and not past the start of `epochs`. */
export async function read(loader, { steps = Infinity, epochs = 1 } = {}) {
  const batches = [];
  while (loader.epoch < epochs && batches.length < steps) {
    for await (const batch of loader) if (batches.push(batch) === steps) break;
  }
  return batches;
}

export const ids = (batches) => batches.flat().map(({ id }) => id);
export const range = (length) => Array.from({ length }, (_, index) => index);
export const throughJson = (value) => JSON.parse(JSON.stringify(value));

export async function failure(action) {
  try {
    await action();
  } catch (error) {
    return error;
  }
  throw new Error('It did not fail.');
}

/** Expects a DogearError with the code, whose message has each of the phrases. */
export async function expectRefusal(action, code, ...phrases) {
  const error = await failure(action);
  expect(`${error.code}: ${error.message}`).toMatch(new RegExp(`^${code}: `));
  expect(error).toBeInstanceOf(DogearError);
  for (const phrase of phrases) expect(error.message).toContain(phrase);
  return error;
}
