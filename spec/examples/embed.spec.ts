import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { fileOf } from '../../examples/embed/senses.js';
import { openStorage } from '../../lib/storage/index.js';
import { idsOf, readRows } from '../jobs/jobs.js';
import { newFolder } from '../folders.js';

async function run(program, ...args) {
  const path = `dist/examples/embed/${program}.js`;
  return (await promisify(execFile)(process.execPath, [path, ...args])).stdout;
}

describe('the embedding example', () => {
  it('embeds each adverb of WordNet once, and finds one by its meaning', async () => {
    const folder = newFolder();
    const { length } = readFileSync(fileOf('adv'), 'utf8').match(/^\d{8} /gm);
    expect(await run('main', folder, 'adv')).toBe(`${length} senses are embedded.\n`);
    expect(await run('main', folder, 'adv')).toBe(`${length} senses are embedded.\n`);
    const ids = idsOf(await readRows(await openStorage(join(folder, 'vectors'))));
    expect([ids.length, new Set(ids).size]).toEqual([length, length]);
    const found = await run('search', folder, 'in the direction that the hands of a clock move');
    expect(found.split('\n')[0]).toMatch(/^0\.\d\d clockwise: /);
  });
});
