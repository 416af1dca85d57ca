import { describe } from '../errors.js';
import { copyBinary, viewAs } from './bytes.js';
import { library, visit } from './device.js';
import { kindOf, MARK, type BinaryKind } from './kind.js';
import { Trail } from './path.js';
import type { HostTensor, LiveTensor, Tensor } from './tensor-types.js';

export type { HostTensor, LiveTensor, Tensor };

const DATA_KINDS = {
  float32: 'Float32Array',
  int32: 'Int32Array',
  bool: 'Uint8Array',
  complex64: 'Float32Array',
  string: 'Array',
} as const;

/** The length of `data` in a tensor of this dtype and shape. */
export function dataLength(dtype: HostTensor['dtype'], shape: readonly number[]): number {
  return shape.reduce((product, size) => product * size, dtype === 'complex64' ? 2 : 1);
}

/** The class of `data` in a tensor of numbers. */
export function dataKind(dtype: HostTensor['dtype']): BinaryKind {
  return DATA_KINDS[dtype] as BinaryKind;
}

export function isLive(tensor: Tensor): tensor is LiveTensor {
  return !(MARK in tensor);
}

/** A few places that tell most tensors apart. Half crowd the start, as padding comes last. */
export function samplePositions(length: number): Int32Array {
  return new Int32Array(64).map((_, i) =>
    i < 32 ? length ** (i / 32) - 1 : ((i * 0.618) % 1) * length,
  );
}

/** The values of a tensor, checked against its dtype and shape. They may be its own memory. */
export function readTensor(tensor: Tensor, trail = new Trail()): HostTensor['data'] {
  const data = isLive(tensor)
    ? (visit?.downloads?.get(tensor) ?? download(tensor, trail))
    : tensor.data;
  const fault = findFault(tensor, data);
  if (fault) throw trail.error('UNSUPPORTED_VALUE', `is a tensor with ${fault}.`);
  if (visit && isLive(tensor)) (visit.downloads ??= new Map()).set(tensor, data);
  return data;
}

/** As `readTensor`, for callers with no path to report. The copy that follows reports the fault. */
export function tryReadTensor(tensor: Tensor): HostTensor['data'] | undefined {
  if (visit?.defer && isLive(tensor) && library?.isRemote(tensor)) return undefined;
  try {
    return readTensor(tensor);
  } catch {
    return undefined;
  }
}

export function copyTensor(tensor: Tensor, trail: Trail): Tensor {
  if (visit?.defer && isLive(tensor) && !tensor.isDisposed && !tryReadTensor(tensor)) {
    return visit.defer(tensor, trail);
  }
  return toRecord(tensor, trail);
}

/** A record of the tensor that shares no memory with it. */
export function toRecord(tensor: Tensor, trail: Trail): HostTensor {
  const data = readTensor(tensor, trail);
  const copy = Array.isArray(data)
    ? data.map((text) => new Uint8Array(text))
    : (copyBinary(data, dataKind(tensor.dtype)) as Uint8Array);
  return { [MARK]: 'tensor', dtype: tensor.dtype, shape: [...tensor.shape], data: copy };
}

function download(tensor: LiveTensor, trail: Trail): HostTensor['data'] {
  if (tensor.isDisposed) {
    const advice = 'Keep it alive with tf.keep(), or take it out of the state.';
    throw trail.error('UNREADABLE_TENSOR', `is a disposed tensor. ${advice}`);
  }
  let data;
  try {
    // Told that it reads strings, dataSync() decodes them, and loses bytes that are not UTF-8.
    const raw = tensor.dtype === 'string' && Object.create(tensor, { dtype: { value: 'bytes' } });
    data = ((raw || tensor) as LiveTensor).dataSync();
  } catch (cause) {
    const advice = 'Start from an empty tracker, and give it the state by generateDeltaAsync.';
    const problem = `is a tensor that its backend could not read synchronously. ${advice}`;
    throw trail.error('UNREADABLE_TENSOR', problem, cause);
  }
  return inDtype(data, tensor.dtype);
}

/** tfjs does not always keep values in the class of their dtype. Any that would be lost stay as they are. */
function inDtype(data: HostTensor['data'], dtype: HostTensor['dtype']): HostTensor['data'] {
  const found = kindOf(data);
  if (found === DATA_KINDS[dtype]) return data;
  // Many ops give a plain list where their result is empty.
  if (found === 'Array' && data.length === 0 && Object.hasOwn(DATA_KINDS, dtype)) {
    return viewAs(dataKind(dtype), new ArrayBuffer(0)) as Uint8Array;
  }
  const values = data as Float32Array;
  // A widening cast changes the dtype and keeps the narrower array.
  const widened = found === 'Uint8Array' || found === 'Int32Array';
  if (dtype === 'float32' && widened) return new Float32Array(values);
  if (dtype !== 'int32') return data;
  // Some ops, such as `abs` where WebGPU leaves it to the host, give integers as floats.
  const isWhole = widened || (found === 'Float32Array' && values.every((n) => n === (n | 0)));
  return isWhole ? new Int32Array(values) : data;
}

function findFault(tensor: Tensor, data: HostTensor['data']): string | undefined {
  const { dtype, shape } = tensor;
  if (!isLive(tensor) && Object.keys(tensor).length !== 4) {
    return `other keys than ${MARK}, dtype, shape and data`;
  }
  if (typeof dtype !== 'string' || !Object.hasOwn(DATA_KINDS, dtype)) {
    return `${describe(dtype)} as its dtype, where tfjs has ${Object.keys(DATA_KINDS).join(', ')}`;
  }
  if (!Array.isArray(shape) || [...shape].some((size) => !Number.isInteger(size) || size < 0)) {
    return 'a shape that is not a list of sizes';
  }
  const isBytes = (value: unknown): boolean => ['Uint8Array', 'Buffer'].includes(kindOf(value));
  if (kindOf(data) !== DATA_KINDS[dtype] || (Array.isArray(data) && ![...data].every(isBytes))) {
    const expected = dtype === 'string' ? 'Uint8Array[]' : DATA_KINDS[dtype];
    return `${describe(data)} as its data, where ${dtype} needs ${expected}`;
  }
  const length = dataLength(dtype, shape);
  if (data.length !== length) return `${data.length} values, where its shape needs ${length}`;
}
