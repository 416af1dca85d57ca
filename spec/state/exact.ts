import { expect } from 'vitest';
import { decodeDelta, DogearError, encodeDelta, IncrementalState } from '../../lib/state/index.js';

/** Spells out type, order and bits. It shares no code with the library, so it can judge it. */
export function spell(value) {
  if (typeof value === 'string') return JSON.stringify(value);
  if (Object.is(value, -0)) return '-0';
  if (typeof value !== 'object' || value === null) return `${typeof value} ${String(value)}`;
  const name = Object.getPrototypeOf(value)?.constructor.name ?? 'Object';
  if (name === 'Date') return `Date ${value.getTime()}`;
  if (name === 'ArrayBuffer') return `${name} ${Buffer.from(value).toString('hex')}`;
  if (ArrayBuffer.isView(value)) {
    return `${name} ${Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('hex')}`;
  }
  const parts = name === 'Object' ? Object.entries(value) : [...value];
  return `${name} (${parts.map(spell).join(', ')})`;
}

export function expectExact(actual, expected) {
  expect(spell(actual)).toBe(spell(expected));
}

/** Expects a DogearError with the code, and returns it. */
export function refusal(action, code) {
  let thrown;
  try {
    action();
  } catch (error) {
    thrown = error;
  }
  expect(thrown).toBeInstanceOf(DogearError);
  expect(`${thrown.code}: ${thrown.message}`).toMatch(new RegExp(`^${code}: `));
  return thrown;
}

/** A sender and a receiver with bytes between them. `send` checks both, and returns the size. */
export function link(initial) {
  const sender = new IncrementalState(initial);
  const receiver = new IncrementalState(initial);
  const send = (state) => {
    const bytes = encodeDelta(sender.generateDelta(state));
    receiver.applyDelta(decodeDelta(bytes));
    expectExact(receiver.getState(), state);
    const idle = sender.generateDelta(state);
    expect(idle.changes).toEqual([]);
    receiver.applyDelta(idle);
    return bytes.length;
  };
  return { sender, receiver, send };
}

export function wholeSize(state) {
  return encodeDelta(new IncrementalState(state).snapshot()).length;
}

export const times = (length, make) => Array.from({ length }, (_, index) => make(index));
