/**
 * A tensor as plain data, as deltas hold it and as it comes back without `useTensorflow`. Passed to
 * a tracker or a store, it counts as the tensor that it came from.
 *
 * @example
 * const tensor = tf.tensor(record.data, record.shape, record.dtype); // but for complex64
 */
export interface HostTensor {
  $dogear: 'tensor';
  dtype: 'float32' | 'int32' | 'bool' | 'complex64' | 'string';
  shape: number[];
  /** In row-major order. `complex64` alternates real and imaginary parts; strings are bytes. */
  data: Float32Array | Int32Array | Uint8Array | Uint8Array[];
}

/** What we use of a `tf.Tensor`. */
export interface LiveTensor extends Pick<HostTensor, 'dtype' | 'shape'> {
  dataId: object;
  isDisposed: boolean;
  dispose(): void;
  dataSync(): HostTensor['data'];
}

export type Tensor = HostTensor | LiveTensor;
