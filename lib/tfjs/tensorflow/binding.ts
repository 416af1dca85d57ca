/**
 * All that we use of the internals of tfjs-node's `tensorflow` backend, as of 4.22. Ops run on the
 * binding's own handles, so tfjs never hears of them: no `tidy` disposes one, and no tape records it.
 */
import { dataLength, type LiveTensor } from '../../state/values.js';

/** TensorFlow's numbers for its types. */
const TYPES = { float32: 1, int32: 3, uint8: 4, int16: 5, complex64: 8, int64: 9, bool: 10 };
export type Type = keyof typeof TYPES;

/** Stands for a tensor in TensorFlow's memory, until it is freed. */
export type Handle = number;

export type Values = Float32Array | Int32Array | Uint8Array;

interface NativeBinding {
  TF_ATTR_TYPE: number;
  isUsingGpuDevice(): boolean;
  createTensor(shape: number[], type: number, values: Values): Handle;
  executeOp(name: string, attributes: object[], inputs: Handle[], outputs: 1): { id: Handle }[];
  tensorDataSync(handle: Handle): Values;
  deleteTensor(handle: Handle): void;
}

interface Backend {
  binding?: NativeBinding;
  tensorMap?: { get(dataId: object): { id: Handle; dtype: number; values: unknown } | undefined };
}

interface Engine {
  state?: { tensorInfo?: WeakMap<object, { backend: Backend }> };
}

export interface DeviceTensor {
  ops: Ops;
  handle: Handle;
  dtype: 'float32' | 'int32' | 'bool' | 'complex64';
  /** The length of its data, in which a complex number counts twice. */
  length: number;
  byteLength: number;
}

/** Finds nothing for strings, other backends, or values that are still in their JS array. */
export function findOnDevice(engine: object, tensor: LiveTensor): DeviceTensor | undefined {
  const { dtype, shape, dataId } = tensor;
  if (tensor.isDisposed || dtype === 'string') return undefined;
  const { binding, tensorMap } = (engine as Engine).state?.tensorInfo?.get(dataId)?.backend ?? {};
  const stored = binding && tensorMap?.get(dataId);
  // The types may differ, since tfjs passes off a SavedModel's uint8 and int64 outputs as int32.
  if (!binding || stored?.values !== null || stored.dtype !== TYPES[dtype]) return undefined;
  const length = dataLength(dtype, shape);
  const byteLength = dtype === 'bool' ? length : 4 * length;
  return { ops: new Ops(binding), handle: stored.id, dtype, length, byteLength };
}

/** Runs ops, and remembers the handles that it makes so that they are freed together. */
export class Ops {
  readonly #binding: NativeBinding;
  readonly #made: Handle[] = [];

  constructor(binding: NativeBinding) {
    this.#binding = binding;
  }

  /** Another set of handles, with a life of its own. */
  fork(): Ops {
    return new Ops(this.#binding);
  }

  /** TensorFlow may go on using the array's memory. */
  upload(type: Type, values: Values): Handle {
    return this.#track(this.#binding.createTensor([values.length], TYPES[type], values));
  }

  integers(...values: number[]): Handle {
    return this.upload('int32', Int32Array.from(values));
  }

  get onGpu(): boolean {
    return this.#binding.isUsingGpuDevice();
  }

  /** Takes the op's type attributes, but for those that TensorFlow infers from the inputs. */
  run(name: string, inputs: Handle[], types: Record<string, Type> = {}): Handle {
    const attributes = Object.entries(types).map(([name, type]) => ({
      name,
      type: this.#binding.TF_ATTR_TYPE,
      value: TYPES[type],
    }));
    return this.#track(this.#binding.executeOp(name, attributes, inputs, 1)[0].id);
  }

  download(handle: Handle): Values {
    return this.#binding.tensorDataSync(handle);
  }

  free(): void {
    for (const handle of this.#made.splice(0)) this.#binding.deleteTensor(handle);
  }

  #track(handle: Handle): Handle {
    this.#made.push(handle);
    return handle;
  }
}
