import { crc32 } from 'node:zlib';
import { bytesOf, type Binary } from '../bytes.js';
import { SMALLEST_ON_DEVICE, visit } from '../device.js';
import { childrenOf, isBinary, isContainer, kindOf } from '../kind.js';
import { isLive, samplePositions, tryReadTensor, type Tensor } from '../tensor.js';

/** Stopping after this many values bounds the cost, also on a value that turns out to be cyclic. */
const MOST_VALUES = 1024;

const double = new Float64Array(1);
const halves = new Int32Array(double.buffer);
let valuesLeft = 0;
let glancing = false;

/**
 * 32 bits that equal values share. They only suggest where to compare, so clashes are harmless. A
 * `glance` reads only a few characters and values, which is enough to choose among a few items.
 */
export function fingerprint(value: unknown, glance = false): number {
  if (typeof value === 'number') return add(1, value);
  valuesLeft = glance ? 4 : MOST_VALUES;
  glancing = glance;
  return addAny(1, value);
}

/** Small enough for V8 to inline, which makes lists of integers fast. */
function add(hash: number, value: unknown): number {
  return typeof value === 'number' && (value | 0) === value
    ? mix(hash, value)
    : addAny(hash, value);
}

function addAny(hash: number, value: unknown): number {
  if (typeof value === 'number') {
    double[0] = Number.isNaN(value) ? 0 : value;
    return mix(mix(hash, halves[0]), halves[1]);
  }
  if (typeof value === 'string') {
    if (!glancing && value.length > 48) return mix(hash, crc32(value));
    const stride = glancing ? 1 + (value.length >> 2) : 1;
    for (let i = value.length - 1; i >= 0; i -= stride) hash = mix(hash, value.charCodeAt(i));
    return mix(hash, value.length);
  }
  const kind = kindOf(value);
  if (kind === 'scalar') return add(hash, String(value));
  if (kind === 'Date') return add(hash, (value as Date).getTime());
  if (kind === 'tensor') return addTensor(hash, value as Tensor);
  if (isBinary(kind))
    return mix(hash, crc32(bytesOf(value as Binary).subarray(0, glancing ? 64 : undefined)));
  if (!isContainer(kind)) return hash;
  const children = childrenOf(value, kind, valuesLeft);
  const count = Math.min(children.length, valuesLeft);
  valuesLeft -= count;
  for (let i = 0; i < count; i++) hash = add(hash, children[i]);
  return mix(hash, 1);
}

/** A tensor that is large enough to be on a device gives up only a sample, wherever it is. */
function addTensor(hash: number, tensor: Tensor): number {
  const sample = isLive(tensor) ? visit?.device?.sample(tensor) : undefined;
  const data = sample ? [] : (tryReadTensor(tensor) ?? []);
  if (!sample && (Array.isArray(data) || data.byteLength < SMALLEST_ON_DEVICE))
    return add(hash, data);
  const values = sample ?? Array.from(samplePositions(data.length), (at) => data[at]);
  for (let i = 0; i < values.length; i++) hash = add(hash, values[i]);
  return hash;
}

function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}
