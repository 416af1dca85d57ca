import { library } from '../state/device.js';
import {
  isContainer,
  kindOf,
  mapChildren,
  Trail,
  type HostTensor,
  type LiveTensor,
} from '../state/values.js';

/** After `useTensorflow`, turns host records into tensors. It takes over the states' binary data. */
export function withLiveTensors<T>(states: T[]): T[] {
  const tfjs = library;
  if (!tfjs) return states;
  const made: LiveTensor[] = [];
  const revive = (value: unknown, trail: Trail): unknown => {
    const kind = kindOf(value);
    if (kind === 'tensor') return made[made.push(tfjs.createTensor(value as HostTensor)) - 1];
    if (!isContainer(kind)) return value;
    return mapChildren(value as object, kind, trail, (child, key) => revive(child, trail.at(key)));
  };
  try {
    return states.map((state) => revive(state, new Trail()) as T);
  } catch (error) {
    for (const tensor of made) tensor.dispose();
    throw error;
  }
}
