/** What a Parquet schema means: the format's rules for lists and maps, older forms included. */
import type { SchemaElement, SchemaTree } from 'hyparquet';
import { quote } from '../../../../errors.js';
import { MAX_DEPTH } from '../../../../state/values.js';
import { annotationOf, isObject } from './values.js';

/** How many fields on a path may be absent, and how many of them repeat. */
interface Levels {
  definition: number;
  repetition: number;
}

/** A column as it is stored. Its levels are the highest that it can have. */
export interface Leaf extends Levels {
  kind: 'leaf';
  /** From the root of the schema down to the leaf itself. */
  path: SchemaTree[];
}

export type Shape =
  | Leaf
  | { kind: 'optional'; definition: number; value: Shape }
  | ({ kind: 'list'; item: Shape } & Levels)
  | { kind: 'map'; entries: Shape }
  | { kind: 'entry'; key: Shape; value: Shape }
  | { kind: 'struct'; names: string[]; fields: Shape[]; isVariant: boolean };

/** A column that JavaScript's values cannot hold. The message follows "its column". */
export class UnsupportedShape extends Error {}

interface Place extends Levels {
  path: SchemaTree[];
}

/** The shape of a top-level column. */
export function shapeOf(root: SchemaTree, column: SchemaTree): Shape {
  const shape = fieldOf(column, { path: [root], definition: 0, repetition: 0 });
  if (depthOf(shape) <= MAX_DEPTH) return shape;
  throw new UnsupportedShape(`is nested past ${MAX_DEPTH} levels.`);
}

export function leavesOf(shape: Shape): Leaf[] {
  return shape.kind === 'leaf' ? [shape] : partsOf(shape).flatMap(leavesOf);
}

function partsOf(shape: Shape): Shape[] {
  switch (shape.kind) {
    case 'leaf':
      return [];
    case 'optional':
      return [shape.value];
    case 'list':
      return [shape.item];
    case 'map':
      return [shape.entries];
    case 'entry':
      return [shape.key, shape.value];
    case 'struct':
      return shape.fields;
  }
}

function depthOf(shape: Shape): number {
  const below = partsOf(shape).reduce((most, part) => Math.max(most, depthOf(part)), 0);
  return below + Number(shape.kind === 'list' || shape.kind === 'struct');
}

/** A repeated field is a list, whether or not anything says so. */
function fieldOf(node: SchemaTree, parent: Place, contentOf = typeOf): Shape {
  const { repetition_type: occurs } = node.element;
  const definition = parent.definition + Number(occurs !== 'REQUIRED');
  const repetition = parent.repetition + Number(occurs === 'REPEATED');
  const content = contentOf(node, { path: [...parent.path, node], definition, repetition });
  if (occurs === 'REQUIRED') return content;
  if (occurs === 'REPEATED') return { kind: 'list', item: content, definition, repetition };
  return { kind: 'optional', value: content, definition };
}

function typeOf(node: SchemaTree, place: Place): Shape {
  const { element, children } = node;
  if (children.length === 0) return { kind: 'leaf', ...place };
  const [child] = children;
  if (children.length === 1 && child.element.repetition_type === 'REPEATED') {
    const width = child.children.length;
    if (isMap(element) && width === 2) {
      return { kind: 'map', entries: fieldOf(child, place, entryOf) };
    }
    // A map without values is the list of its keys.
    if (isMap(element) && width === 1) return fieldOf(child, place, onlyFieldOf);
    if (annotationOf(element) === 'LIST') {
      return fieldOf(child, place, wrapsItem(child, element) ? onlyFieldOf : typeOf);
    }
  }
  const names = children.map((field) => field.element.name);
  if (new Set(names).size < names.length) {
    throw new UnsupportedShape(`has two fields of one name in ${quote(element.name)}.`);
  }
  const fields = children.map((field) => fieldOf(field, place));
  return { kind: 'struct', names, fields, isVariant: annotationOf(element) === 'VARIANT' };
}

/** Whether a list's repeated field holds the item. In older lists it is the item itself. */
function wrapsItem({ element, children }: SchemaTree, list: SchemaElement): boolean {
  if (children.length !== 1 || children[0].element.repetition_type === 'REPEATED') return false;
  return element.name !== 'array' && element.name !== `${list.name}_tuple`;
}

function onlyFieldOf({ children }: SchemaTree, place: Place): Shape {
  return fieldOf(children[0], place);
}

function entryOf({ children: [key, value] }: SchemaTree, place: Place): Shape {
  // As keys of a plain object, these would overwrite each other.
  if (key.children.length > 0 || isObject(key.element)) {
    throw new UnsupportedShape('has a map whose keys are neither strings nor numbers.');
  }
  return { kind: 'entry', key: fieldOf(key, place), value: fieldOf(value, place) };
}

/** Some older writers put the annotation of a map's entries on the map. */
function isMap(element: SchemaElement): boolean {
  return annotationOf(element) === 'MAP' || annotationOf(element) === 'MAP_KEY_VALUE';
}
