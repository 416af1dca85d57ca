/** Says where a dataset's error came from, and leaves it the dataset's own error. */
import { isNativeError } from 'node:util/types';
import { describe, DogearError, quoteWhole } from '../errors.js';

const PLACES = { partition: 'in partition', index: 'at index' };

/** The fields that were added here, since one error may be thrown in many places. */
const added = { partition: new WeakSet<Error>(), index: new WeakSet<Error>() };

export function isError(value: unknown): value is Error {
  return value instanceof Error || isNativeError(value);
}

/** Adds the field to an error. What cannot take a field becomes the cause of `DATASET_FAILED`. */
export function withOrigin(thrown: unknown, field: keyof typeof PLACES, value: number): Error {
  if (isError(thrown)) {
    // A field of that name, as on a message queue's errors, is the error's own.
    if (field in thrown && !added[field].has(thrown)) return thrown;
    if (Reflect.set(thrown, field, value)) {
      added[field].add(thrown);
      return thrown;
    }
  }
  const text: unknown = Object(thrown).message;
  const what = typeof text === 'string' ? quoteWhole(text) : describe(thrown);
  const message = `The dataset threw ${PLACES[field]} ${value}: ${what}`;
  return withOrigin(new DogearError('DATASET_FAILED', message, { cause: thrown }), field, value);
}
