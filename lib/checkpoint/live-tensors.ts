import { copierForCaller } from '../state/copy.js';
import { library } from '../state/device.js';
import { Trail } from '../state/path.js';
import type { LiveTensor } from '../state/tensor.js';

/** After `useTensorflow`, turns host records into tensors. */
export function withLiveTensors<T>(states: T[]): T[] {
  if (!library) return states;
  const made: LiveTensor[] = [];
  try {
    return states.map((state) => copierForCaller(made)(state, new Trail()) as T);
  } catch (error) {
    for (const tensor of made) tensor.dispose();
    throw error;
  }
}
