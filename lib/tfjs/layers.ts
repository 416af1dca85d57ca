import type { Variable } from './engine.js';

/** What we use of a `tf.LayersModel`, and of each layer in it. */
export interface Layer {
  getClassName(): string;
  weights: Weight[];
  trainableWeights: Weight[];
  layers?: Layer[];
}

interface Weight {
  /** Goes up in the order in which weights are made. */
  id: number;
  originalName: string;
  read(): unknown;
}

export interface Layout {
  /** Such as "Dense relu". */
  layers: string[];
  /** By names such as "0/kernel". */
  weights: Record<string, Variable>;
  /** The names of the trainable weights, in the order in which an optimizer meets them. */
  trained: string[];
}

/**
 * Names weights by their place. tfjs's own names differ between instances of one model, and its own
 * order changes when a layer is frozen.
 */
export function layoutOf(model: Layer): Layout {
  const layers = leavesOf(model);
  const names = new Map<Weight, string>();
  const weights: Layout['weights'] = {};
  for (const [index, layer] of layers.entries()) {
    for (const weight of layer.weights.toSorted((a, b) => a.id - b.id)) {
      if (names.has(weight)) continue;
      const role = `${index}/${weight.originalName.split('/').at(-1)}`;
      let name = role;
      for (let count = 2; name in weights; count++) name = `${role}#${count}`;
      names.set(weight, name);
      weights[name] = weight.read() as Variable;
    }
  }
  const trained = model.trainableWeights.map((weight) => names.get(weight) as string);
  return { layers: layers.map(kindOf), weights, trained };
}

function leavesOf(layer: Layer): Layer[] {
  if (layer.layers) return layer.layers.flatMap(leavesOf);
  return layer.getClassName() === 'InputLayer' ? [] : [layer];
}

function kindOf(layer: Layer): string {
  const { activation } = layer as { activation?: { getClassName?(): string } };
  return `${layer.getClassName()} ${activation?.getClassName?.() ?? ''}`.trim();
}
