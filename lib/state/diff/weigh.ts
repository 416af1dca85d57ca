import type { Binary } from '../bytes.js';
import type { Edit } from '../delta.js';
import { childrenOf, isBinary, isContainer, kindOf, type PlainObject } from '../kind.js';
import { MAX_DEPTH } from '../path.js';
import { dataLength, type Tensor } from '../tensor.js';

/** About how many bytes a value encodes to. It stops counting past `limit`, and past `MAX_DEPTH`. */
export function weigh(value: unknown, limit = Infinity, depth = 0): number {
  if (typeof value === 'string') return 1 + value.length;
  if (typeof value === 'number') return (value | 0) !== value ? 9 : Math.abs(value) < 24 ? 1 : 3;
  return weighAny(value, limit, depth);
}

function weighAny(value: unknown, limit: number, depth: number): number {
  const kind = kindOf(value);
  if (isBinary(kind)) return 4 + (value as Binary).byteLength;
  if (kind === 'tensor') return weighTensor(value as Tensor);
  if (!isContainer(kind)) return kind === 'Date' || typeof value === 'bigint' ? 10 : 1;
  if (depth > MAX_DEPTH) return 1;
  let weight = 1;
  if (kind === 'Object') for (const key in value as PlainObject) weight += 1 + key.length;
  const children = childrenOf(value, kind, limit);
  for (let i = 0; i < children.length && weight <= limit; i++) {
    weight += weigh(children[i], limit - weight, depth + 1);
  }
  return weight;
}

function weighTensor({ dtype, shape }: Tensor): number {
  return 48 + (Array.isArray(shape) ? 4 * dataLength(dtype, shape) : 0);
}

export function weighEdit(edit: Edit): number {
  if (edit.op === 'set') return weigh(edit.value);
  let weight = 6;
  for (const { added } of edit.pieces) weight += 3 + weigh(added);
  for (const [, inner] of edit.edits) weight += 2 + weighEdit(inner);
  return weight;
}
