import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { END, PLAN, type Pass, type Plannable } from '../../../lib/data/plan.js';
import { epochKey } from '../../../lib/data/random.js';
import type { DogearError } from '../../../lib/errors.js';
import { newFolder } from '../../folders.js';

const root = newFolder(afterAll);

/** Writes files into a new folder, and gives its path. */
export function folderOf(files: Record<string, string | Uint8Array>): string {
  const folder = mkdtempSync(join(root, 'case-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function fileOf(content: string | Uint8Array, name = 'data'): string {
  return join(folderOf({ [name]: content }), name);
}

export interface Reading extends Partial<Pass> {
  state?: unknown;
  /** Stop after this many rows. */
  limit?: number;
}

/** Reads one partition with a new plan. The state has been through JSON. */
export async function read<Row>(source: Plannable<Row>, reading: Reading = {}) {
  const { state: from, limit = Infinity, ...settings } = reading;
  const skipped: DogearError[] = [];
  const skip = (error: DogearError) => void skipped.push(error);
  const pass = { partition: 0, partitions: 1, shuffle: false, key: epochKey(0, 0), skip };
  const cursor = await (await source[PLAN]()).open({ ...pass, ...settings }, from);
  const rows: Row[] = [];
  try {
    while (rows.length < limit) {
      const row = await cursor.next();
      if (row === END) return { rows, skipped, state: undefined };
      rows.push(row);
    }
    return { rows, skipped, state: JSON.parse(JSON.stringify(cursor.state())) };
  } finally {
    await cursor.close();
  }
}

export async function rowsOf<Row>(source: Plannable<Row>, reading?: Reading): Promise<Row[]> {
  return (await read(source, reading)).rows;
}

export async function sharesOf<Row>(source: Plannable<Row>, partitions: number, more?: Reading) {
  const shares: Row[][] = [];
  for (let partition = 0; partition < partitions; partition++) {
    shares.push(await rowsOf(source, { ...more, partition, partitions }));
  }
  return shares;
}

export async function fingerprint(source: Plannable<unknown>): Promise<unknown> {
  return (await source[PLAN]()).fingerprint;
}

export async function expectRefusal(source: Plannable<unknown>, code: string, message: RegExp) {
  const refusal = { code, message: expect.stringMatching(message) };
  await expect(read(source)).rejects.toMatchObject(refusal);
}

/** As `toEqual`, for lists so long that it would be slow and its report unreadable. */
export function expectSameRows(found: unknown[], expected: unknown[]): void {
  const at = expected.findIndex((row, i) => JSON.stringify(row) !== JSON.stringify(found[i]));
  expect({ at, row: found[at], length: found.length }).toEqual({
    at: -1,
    row: expected[at],
    length: expected.length,
  });
}

/** How many lists and objects lead to a row's first scalar, and that scalar. Matchers would recurse. */
export function bottomOf(row: unknown): [number, unknown] {
  let depth = 0;
  for (; typeof row === 'object' && row !== null; depth++) [row] = Object.values(row);
  return [depth, row];
}
