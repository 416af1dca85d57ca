import { DogearError } from '../errors.js';
import { formatPath, type Key, type Path } from './path.js';

/**
 * What changed in a state, as plain data that holds no device memory. Send it by `postMessage` or
 * `encodeDelta`, since JSON cannot carry it. Only `changes` is meant to be read.
 *
 * @example
 * const delta: Delta = sender.generateDelta(state);
 * receiver.applyDelta(delta);
 */
export interface Delta {
  /** Each path of the flat form that changed, and how. It is empty if nothing did. */
  changes: [Path, Change][];
  /** Identifies the history that the delta continues. */
  base: number;
  /** How many deltas that history has had. */
  sequence: number;
  /** A snapshot holds the whole state at `base`, and needs nothing before it. */
  snapshot: boolean;
  /** It is `null` unless an `IncrementalWorkerState` made the delta. */
  workerId: WorkerId | null;
  /** Covers all of the above, and is the `base` of the delta that follows. */
  hash: number;
}

export type WorkerId = number | string;

/**
 * What became of one path: `set` gives it a `value`, and `tombstone` removes it. The other two are
 * opaque: `patch` edits the inside of a leaf, and `order` sorts an object's keys.
 *
 * In a `value`, a tensor is a `HostTensor`, and a Buffer is `{ $dogear: 'buffer', data }`, since
 * `postMessage` would turn a real one into a Uint8Array.
 *
 * @example
 * const removals = delta.changes.filter(([, change]) => change.op === 'tombstone');
 */
export type Change = Edit | { op: 'tombstone' } | { op: 'order'; pieces: Piece[] };

/** A new value for a leaf, or for a value inside one. */
export type Edit = { op: 'set'; value: unknown } | Patch;

/** First edits some old items, named by position, and then joins the pieces into the new value. */
export interface Patch {
  op: 'patch';
  edits: [number, Edit][];
  pieces: Piece[];
}

/** Keeps `count` old items that start at `from`, then adds new ones. No item is kept twice. */
export interface Piece<Added = unknown[] | Uint8Array> {
  from: number;
  count: number;
  /** Bytes for binary data, alternating keys and values for a Map or object, otherwise items. */
  added: Added;
}

export function malformed(problem: string, path?: readonly Key[]): DogearError {
  const place = path ? ` at ${formatPath(path)}` : '';
  const advice = 'Pass deltas on as the tracker made them, by postMessage or encodeDelta.';
  const message = `The delta is malformed${place}: ${problem}. ${advice}`;
  return new DogearError('MALFORMED_DELTA', message, { path });
}
