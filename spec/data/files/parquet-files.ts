import { parquetMetadata, type FileMetaData } from 'hyparquet';
import { ByteWriter, parquetWriteBuffer } from 'hyparquet-writer';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { expect } from 'vitest';
import { ParquetFile } from '../../../lib/data/files/formats/parquet/file.js';
import { toArray } from '../../../lib/data/files/formats/parquet/sequence.js';

/** A field of a schema. One without fields of its own is a 32-bit integer. */
export interface Field {
  occurs: 'REQUIRED' | 'OPTIONAL' | 'REPEATED';
  name: string;
  fields: Field[];
  annotation?: string;
}

const fieldThat =
  (occurs: Field['occurs']) =>
  (label: string, ...fields: Field[]): Field => {
    const [name, annotation] = label.split(' ');
    return { occurs, name, fields, annotation };
  };
/** These take a name, which an annotation may follow, as in `'v LIST'`. */
export const [required, optional, repeated] = (['REQUIRED', 'OPTIONAL', 'REPEATED'] as const).map(
  fieldThat,
);

export function withFooter(file: ArrayBuffer, edit: (footer: FileMetaData) => void): Uint8Array {
  const footer = parquetMetadata(file);
  edit(footer);
  const writer = new ByteWriter();
  writer.appendBytes(new Uint8Array(file, 0, file.byteLength - 8 - footer.metadata_length));
  writeMetadata(writer, footer);
  writer.appendBytes(Buffer.from('PAR1'));
  return new Uint8Array(writer.getBuffer());
}

/**
 * A file with any schema, whose `values` ignore all annotations: a group is an object, and a repeated
 * field an array. It is written with today's lists, which have the same levels, and then relabelled.
 */
export function fileWithSchema(column: Field, values: unknown[]): Uint8Array {
  const modern = ({ occurs, name, fields }: Field): Field =>
    occurs === 'REPEATED'
      ? required(`${name} LIST`, repeated('list', required('element', ...fields.map(modern))))
      : { occurs, name, fields: fields.map(modern) };
  const file = parquetWriteBuffer({
    schema: schemaOf(modern(column)),
    columnData: [{ name: column.name, data: values }],
    statistics: false,
  });
  return withFooter(file, (footer) => {
    footer.schema = schemaOf(column);
    const { columns } = footer.row_groups[0];
    pathsOf(column).forEach((path_in_schema, i) =>
      Object.assign(columns[i].meta_data as object, { path_in_schema }),
    );
  });
}

function schemaOf(column: Field) {
  const elementsOf = ({ occurs, name, fields, annotation }: Field) => [
    {
      name,
      repetition_type: occurs,
      converted_type: annotation,
      ...(fields.length > 0 ? { num_children: fields.length } : { type: 'INT32' }),
    },
    ...fields.flatMap(elementsOf),
  ];
  return [{ name: 'root', num_children: 1 }, ...elementsOf(column)];
}

function pathsOf({ name, fields }: Field): string[][] {
  return fields.length > 0 ? fields.flatMap(pathsOf).map((path) => [name, ...path]) : [[name]];
}

/** All columns of a file in memory, with each row group read in `parts`. */
export async function columnsIn(bytes: Uint8Array, parts = 1): Promise<unknown[][]> {
  const read = async (start: number, end: number) => Buffer.from(bytes.slice(start, end));
  const file = await ParquetFile.open({ location: 'memory', size: bytes.length, read });
  const columns: unknown[][] = file.names.map(() => []);
  for (const [group, { rows }] of file.groups.entries()) {
    for (let part = 0; part < parts; part++) {
      const [from, to] = [part, part + 1].map((cut) => Math.floor((rows * cut) / parts));
      if (from === to) continue;
      const values = (await file.fetch(file.names, { group, from, to }))();
      values.forEach((some, i) => columns[i].push(...toArray(some).slice(0, to - from)));
    }
  }
  return columns;
}

/** Flips each of `bits` in turn. The file must be refused, or give every column all of its rows. */
export async function expectSafeFlips(bytes: Uint8Array, bits: number[]): Promise<void> {
  const sound = await columnsIn(bytes);
  for (const bit of bits) {
    const damaged = Uint8Array.from(bytes);
    damaged[bit >> 3] ^= 1 << (bit & 7);
    const outcome = await columnsIn(damaged, 1 + (bit % 3)).then(
      (columns) => columns.map((column) => column.filter((value) => value !== undefined).length),
      (error) => error.code ?? error,
    );
    const expected = Array.isArray(outcome) ? sound.map(({ length }) => length) : 'UNREADABLE_FILE';
    expect(outcome, `bit ${bit}`).toEqual(expected);
  }
}
