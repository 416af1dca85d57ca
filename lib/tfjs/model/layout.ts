import { DogearError, quote } from '../../errors.js';
import type { Variable } from '../engine.js';
import {
  compiledWeights,
  type Layer,
  type PlacedLayer,
  placeLayers,
  type Weight,
} from './layers.js';

export interface Layout {
  /** Such as "0: Dense relu". */
  layers: string[];
  /** By names such as "0/kernel". */
  weights: Record<string, Variable>;
  /** The names of the weights in an optimizer's order. One frozen since `compile` is marked. */
  trained: string[];
}

interface Activated {
  activation?: { getClassName?(): string };
  recurrentActivation?: { getClassName?(): string };
}

/**
 * Names weights by their place. tfjs's own names differ between instances of one model, and its own
 * order changes when a layer is frozen. States hold these names, so they can never change.
 */
export function layoutOf(model: Layer): Layout {
  const layers = placeLayers(model);
  const names = nameWeights(layers);
  const stray = model.weights.find((weight) => !names.has(weight));
  if (stray) {
    const problem = `The model's weight ${quote(stray.originalName)} is in none of its layers.`;
    throw new DogearError('UNSUPPORTED_VALUE', `${problem} Move it into a layer.`);
  }
  const trainable = new Set(model.trainableWeights);
  return {
    layers: layers.map(([place, layer]) => `${place}: ${kindOf(layer)}`),
    weights: Object.fromEntries(
      [...names].map(([weight, name]) => [name, weight.read() as Variable]),
    ),
    trained: compiledWeights(model).map(
      (weight) => `${names.get(weight)}${trainable.has(weight) ? '' : ' (frozen)'}`,
    ),
  };
}

/** A weight is named after the first layer that lists it, which is the innermost. */
function nameWeights(layers: PlacedLayer[]): Map<Weight, string> {
  const names = new Map<Weight, string>();
  for (const [place, layer] of layers) {
    const own = [...new Set(layer.weights)].filter((weight) => !names.has(weight));
    for (const role of new Set(own.map(roleOf))) {
      const namesakes = own.filter((weight) => roleOf(weight) === role);
      for (const [index, weight] of inOrder(namesakes, [place, layer]).entries()) {
        names.set(weight, `${place}/${role}${index > 0 ? `#${index + 1}` : ''}`);
      }
    }
  }
  return names;
}

/**
 * Weights of one name come from layers that are out of sight, as in a private field, and only their
 * age tells them apart. If they are listed in another order, a copy may well make them in that one.
 */
function inOrder(namesakes: Weight[], [place, layer]: PlacedLayer): Weight[] {
  const byAge = namesakes.toSorted((a, b) => a.id - b.id);
  const isFrozen = (weight: Weight): number => Number(!layer.trainableWeights.includes(weight));
  const expected = byAge.toSorted((a, b) => isFrozen(a) - isFrozen(b));
  if (expected.every((weight, index) => weight === namesakes[index])) return byAge;
  const problem = `The weights named ${quote(roleOf(byAge[0]))} in layer ${quote(place)} cannot be told apart.`;
  const advice =
    'Keep the layers that it holds in public fields, or in arrays or plain objects there.';
  throw new DogearError('UNSUPPORTED_VALUE', `${problem} ${advice}`);
}

function roleOf({ originalName }: Weight): string {
  return originalName.slice(originalName.lastIndexOf('/') + 1);
}

function kindOf(layer: Layer): string {
  const { activation, recurrentActivation } = layer as Activated;
  const parts = [layer, activation, recurrentActivation];
  return parts.flatMap((part) => part?.getClassName?.() ?? []).join(' ');
}
