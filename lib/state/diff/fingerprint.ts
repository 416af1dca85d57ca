import { crc32 } from 'node:zlib';
import { bytesOf, type Binary } from '../bytes.js';
import { childrenOf, isBinary, isContainer, kindOf } from '../kind.js';
import { dataLength, tryReadTensor, type Tensor } from '../tensor.js';

/** Stopping after this many values bounds the cost, also on a value that turns out to be cyclic. */
const MOST_VALUES = 1024;
/** A longer tensor may be on a device, and is not worth a download. */
const LONGEST_TENSOR = 4096;

const double = new Float64Array(1);
const halves = new Int32Array(double.buffer);
let valuesLeft = 0;

/** 32 bits that equal values share. They only suggest where to compare, so clashes are harmless. */
export function fingerprint(value: unknown): number {
  valuesLeft = MOST_VALUES;
  return add(1, value);
}

function add(hash: number, value: unknown): number {
  if (typeof value === 'number') {
    double[0] = value;
    return mix(mix(hash, halves[0]), halves[1]);
  }
  if (typeof value === 'string') {
    for (let i = 0; i < value.length; i++) hash = (Math.imul(hash, 31) + value.charCodeAt(i)) | 0;
    return mix(hash, value.length);
  }
  const kind = kindOf(value);
  if (kind === 'scalar') return add(hash, String(value));
  if (kind === 'Date') return add(hash, (value as Date).getTime());
  if (kind === 'tensor') return addTensor(hash, value as Tensor);
  if (isBinary(kind)) return mix(hash, crc32(bytesOf(value as Binary)));
  if (!isContainer(kind)) return hash;
  for (const child of childrenOf(value, kind)) {
    if (--valuesLeft < 0) break;
    hash = add(hash, child);
  }
  return mix(hash, 1);
}

function addTensor(hash: number, tensor: Tensor): number {
  const { dtype, shape } = tensor;
  const short = Array.isArray(shape) && dataLength(dtype, shape) <= LONGEST_TENSOR;
  return add(hash, short ? tryReadTensor(tensor) : shape);
}

function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}
