/** Finds the layers of a model, by what we know of the internals of tfjs's layers, as of 4.22. */
import { isMap, isSet } from 'node:util/types';
import { builtInKindOf, isObject } from '../../state/values.js';

/** What we use of a `tf.LayersModel`, and of each layer in it. */
export interface Layer {
  getClassName(): string;
  weights: Weight[];
  trainableWeights: Weight[];
  layers?: Layer[];
}

export interface Weight {
  /** Goes up in the order in which weights are made. */
  id: number;
  originalName: string;
  read(): unknown;
}

interface Compiled extends Layer {
  collectedTrainableWeights?: Weight[];
  /** The model that does a Sequential's training. */
  model?: Compiled;
}

/** A layer at a place such as "2", or "2.forwardLayer.cell" for one that another holds. */
export type PlacedLayer = [place: string, layer: Layer];

/** A custom layer may have a field named `layers` too, but only a model has a graph. */
export function isModel(value: unknown): value is Required<Layer> {
  return isLayer(value) && Array.isArray(value.layers) && 'containerNodes' in value;
}

/** Every layer at any depth, each after those that it holds. A model gives way to its layers. */
export function placeLayers(model: Layer): PlacedLayer[] {
  const entered = new Set<Layer>();
  function visit([place, layer]: PlacedLayer): PlacedLayer[] {
    // Layers may be shared, and may refer to each other.
    if (entered.has(layer)) return [[place, layer]];
    entered.add(layer);
    const held = fieldsOf(layer).flatMap(([field, value]) => layersIn(value, `${place}.${field}`));
    return [...held.flatMap(visit), [place, layer]];
  }
  return leavesOf(model).flatMap((layer, index) => visit([String(index), layer]));
}

/** The weights that an optimizer has slots for: those that were trainable at `compile`. */
export function compiledWeights(model: Compiled): Weight[] {
  return model.collectedTrainableWeights ?? model.model?.collectedTrainableWeights ?? [];
}

function isLayer(value: unknown): value is Layer {
  return Array.isArray((value as { inboundNodes?: unknown } | null)?.inboundNodes);
}

function leavesOf(layer: Layer): Layer[] {
  if (isModel(layer)) return layer.layers.flatMap(leavesOf);
  return layer.getClassName() === 'InputLayer' ? [] : [layer];
}

function fieldsOf(layer: Layer): [string, unknown][] {
  // A bidirectional layer runs two copies of its `layer`, and never that one itself.
  const unused = layer.getClassName() === 'Bidirectional' ? 'layer' : undefined;
  return byName(Object.entries(layer).filter(([field]) => field !== unused));
}

/** `around` has the containers that hold `value`, since one may hold itself. */
function layersIn(value: unknown, place: string, around: unknown[] = []): PlacedLayer[] {
  if (isModel(value)) return layersIn(leavesOf(value), place);
  if (isLayer(value)) return [[place, value]];
  if (around.includes(value)) return [];
  return itemsOf(value).flatMap(([key, item]) =>
    isObject(item) ? layersIn(item, `${place}.${key}`, [...around, value]) : [],
  );
}

function itemsOf(value: unknown): [key: string | number, item: unknown][] {
  if (Array.isArray(value) || isSet(value)) return [...[...value].entries()];
  if (isMap(value)) {
    return byName([...value].map(([key, item], at) => [String(isObject(key) ? at : key), item]));
  }
  return builtInKindOf(value) === 'Object' ? byName(Object.entries(value as object)) : [];
}

/** So that the order in which a constructor sets them does not matter. */
function byName(fields: [string, unknown][]): [string, unknown][] {
  return fields.sort(([a], [b]) => (a < b ? -1 : 1));
}
