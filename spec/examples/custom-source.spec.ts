import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Table, tableFromJSON, tableToIPC } from 'apache-arrow';
import { afterAll, describe, expect, it } from 'vitest';
import { arrow } from '../../dist/examples/custom-source/arrow.js';
import { newFolder } from '../folders.js';
import { expectRefusal, open, range, read, throughJson } from '../loader/drive.js';

const folder = newFolder(afterAll);
const rowOf = (id) => ({ id, tokens: [id, id + 1], place: { x: id / 2 } });

/** A file with four rows in each record batch. */
function save(name, ids, format = 'file') {
  const table = tableFromJSON(ids.map(rowOf));
  const parts = range(Math.ceil(ids.length / 4)).map((at) => table.slice(4 * at, 4 * at + 4));
  const path = join(folder, name);
  writeFileSync(path, tableToIPC(new Table(parts.flatMap((part) => part.batches)), format));
  return path;
}
const paths = [save('a.arrow', range(10)), save('b.arrow', range(23).slice(10))];

describe('the example of a source for Arrow', () => {
  it('gives plain rows, and goes on inside a record batch', async () => {
    const options = { dataset: () => arrow(paths), batchSize: 3 };
    const first = open(options);
    const before = await read(first, { steps: 5 });
    const after = await read(open(options, throughJson(first.stateDict())));
    expect([...before, ...after].flat()).toStrictEqual(range(23).map(rowOf));
  });

  it('refuses to go on in a file that was replaced', async () => {
    const options = { dataset: () => arrow([join(folder, 'c.arrow')]), batchSize: 2 };
    save('c.arrow', range(9));
    const first = open(options);
    await read(first, { steps: 1 });
    save('c.arrow', range(30));
    await expectRefusal(() => read(open(options, first.stateDict())), 'WRONG_DATA', '"arrow"');
  });

  it('names a file that is in the stream format', async () => {
    const dataset = () => arrow([save('d.arrows', range(3), 'stream')]);
    await expect(read(open({ dataset }))).rejects.toThrow('d.arrows is not in');
  });

  it('passes its own check as a program', async () => {
    const args = ['dist/examples/custom-source/main.js', ...paths];
    const { stdout } = await promisify(execFile)(process.execPath, args);
    expect(stdout).toContain('resumed exactly after each of 10 batches');
  });
});
