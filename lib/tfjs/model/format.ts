import { Trail, type HostTensor } from '../../state/values.js';
import type { OptimizerState } from './optimizer.js';

export const VERSION = 1;

/**
 * What `modelState` gives, and every later release loads. It is plain data, whose tensors are host
 * records, so there is nothing to dispose.
 *
 * @example
 * const saved = await store.load<{ model: ModelState }>();
 */
export interface ModelState<T = HostTensor> {
  /** Of its format. */
  version: number;
  /** What each layer is, by which the state of another model is refused. */
  layers: string[];
  /**
   * Named by their layer's place, such as `0/kernel`, so tfjs's own names do not matter. A layer
   * inside another is named by the field that holds it, as in `1.forwardLayer.cell/kernel`.
   */
  weights: Record<string, T>;
  /** `null` if the model was not compiled, or if the optimizer was left out. */
  optimizer: OptimizerState<T> | null;
}

/** The same state, with each tensor converted. */
export function mapTensors<A, B>(
  { version, layers, weights, optimizer }: ModelState<A>,
  convert: (tensor: A, trail: Trail) => B,
): ModelState<B> {
  const at = (...path: string[]): Trail => new Trail(path);
  return {
    version,
    layers,
    weights: mapValues(weights, (tensor, name) => convert(tensor, at('weights', name))),
    optimizer: optimizer && {
      ...optimizer,
      variables: mapValues(optimizer.variables, (tensor, name) =>
        convert(tensor, at('optimizer', 'variables', name)),
      ),
      slots: mapValues(optimizer.slots, (tensors, name) =>
        tensors.map((tensor, index) =>
          convert(tensor, at('optimizer', 'slots', name, String(index))),
        ),
      ),
    },
  };
}

function mapValues<A, B>(
  record: Record<string, A>,
  convert: (value: A, key: string) => B,
): Record<string, B> {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => [key, convert(value, key)]),
  );
}
