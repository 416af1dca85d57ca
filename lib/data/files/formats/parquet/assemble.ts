/** Puts a column's values together again from its leaves, by their levels. */
import type { ParquetParsers } from 'hyparquet';
import { decodeVariantColumn } from 'hyparquet/src/variant.js';
import { copyRow } from '../../../row.js';
import { blankRow } from '../columns.js';
import type { PageEntries } from './page.js';
import { leavesOf, type Leaf, type Shape } from './schema.js';
import type { Sequence } from './sequence.js';

/** A place in the entries of a leaf. */
export class LeafCursor {
  entry = 0;
  value = 0;
  readonly repetitions: Uint16Array;
  readonly definitions: Uint16Array;
  readonly values: Sequence;

  constructor(
    private readonly leaf: Leaf,
    entries: PageEntries,
    skippedRows: number,
  ) {
    this.repetitions = entries.repetitions;
    this.definitions = entries.definitions;
    this.values = entries.values;
    [this.entry, this.value] = this.after(skippedRows);
  }

  /** The entry and the value that lie some rows further on. */
  after(rows: number): [entry: number, value: number] {
    const { repetitions, definitions, leaf } = this;
    let { entry, value } = this;
    if (leaf.definition === 0) return [entry + rows, value + rows];
    for (let row = 0; row < rows; row++) {
      do if (definitions[entry++] === leaf.definition) value++;
      while (entry < repetitions.length && repetitions[entry] > 0);
    }
    return [entry, value];
  }
}

/** A column that starts with its next `rows` values. Leaves that disagree about a row's shape are damaged. */
export function assemble(
  shape: Shape,
  cursors: Map<Leaf, LeafCursor>,
  rows: number,
  parsers: ParquetParsers,
): Sequence {
  const all = [...cursors.values()];
  if ((shape.kind === 'optional' ? shape.value : shape).kind === 'leaf') return flat(all[0], rows);

  const ends = all.map((cursor) => cursor.after(rows));
  const next = readerOf(shape, cursors, parsers);
  const column = new Array<unknown>(rows);
  for (let row = 0; row < rows; row++) column[row] = next();
  if (all.every(({ entry, value }, i) => entry === ends[i][0] && value === ends[i][1])) {
    return column;
  }
  throw new Error('the parts of a nested column do not fit together');
}

/** A column that is not nested, whose values are made as they are asked for. */
function flat({ definitions, values, entry, value }: LeafCursor, rows: number): Sequence {
  const levels = definitions.subarray(entry, entry + rows);
  if (!levels.includes(0)) {
    return value === 0 ? values : { length: rows, at: (row) => values.at(value + row) };
  }
  const places = new Int32Array(rows);
  for (let row = 0; row < rows; row++) places[row] = levels[row] ? value++ : -1;
  return { length: rows, at: (row) => (places[row] < 0 ? null : values.at(places[row])) };
}

/** Makes the function that gives a shape's next value, and moves all of its leaves past it. */
function readerOf(
  shape: Shape,
  cursors: Map<Leaf, LeafCursor>,
  parsers: ParquetParsers,
): () => unknown {
  const partOf = (part: Shape): (() => unknown) => readerOf(part, cursors, parsers);
  const below = leavesOf(shape).map((leaf) => cursors.get(leaf) as LeafCursor);
  const [first] = below;
  const { definitions, repetitions, values } = first;
  /** What is absent or empty has one entry in each leaf below it. */
  const passAbsent = (definition: number): boolean => {
    if (definitions[first.entry] >= definition) return false;
    for (let i = 0; i < below.length; i++) below[i].entry++;
    return true;
  };

  switch (shape.kind) {
    case 'leaf':
      return () => {
        first.entry++;
        return values.at(first.value++);
      };
    case 'optional': {
      const next = partOf(shape.value);
      return () => (passAbsent(shape.definition) ? null : next());
    }
    case 'list': {
      const next = partOf(shape.item);
      return () => {
        if (passAbsent(shape.definition)) return [];
        const items = [next()];
        while (repetitions[first.entry] === shape.repetition) items.push(next());
        return items;
      };
    }
    case 'map': {
      const next = partOf(shape.entries);
      return () => Object.fromEntries(next() as [string, unknown][]);
    }
    case 'entry': {
      const [key, value] = [partOf(shape.key), partOf(shape.value)];
      return () => [key(), value()];
    }
    case 'struct': {
      const { names, isVariant } = shape;
      const fields = shape.fields.map(partOf);
      const blank = blankRow(names);
      return () => {
        const struct = { ...blank };
        for (let i = 0; i < names.length; i++) struct[names[i]] = fields[i]();
        return isVariant ? copyRow(decodeVariantColumn(struct, parsers)) : struct;
      };
    }
  }
}
