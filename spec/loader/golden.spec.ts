/** States that a release stored. Never rewrite golden/: a new version gets a file of its own. */
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';
import { evaluated } from './datasets.js';
import { open, range, read, written } from './drive.js';

const cases = JSON.parse(readFileSync(new URL('golden/version-1.json', import.meta.url), 'utf8'));

describe('a state of version 1', () => {
  it.each(cases)('goes on with the same rows: $name', async ({ options, states, rest }) => {
    if (options.args.code) options.dataset = evaluated;
    expect((await read(open(options, states), { epochs: 2 })).flat()).toEqual(rest);
  });
});

describe('a state of version 1 over files', () => {
  const stored = JSON.parse(readFileSync(new URL('golden/files-1.json', import.meta.url), 'utf8'));

  it.each(stored)('goes on with the same rows: $code', async ({ code, options, state, rest }) => {
    // Large enough to be cut by bytes, into several blocks.
    const large = `${newFolder()}/large.jsonl`;
    const lines = range(3000).map((id) =>
      JSON.stringify({ id, text: 'x'.repeat(1000 + (id % 99)) }),
    );
    writeFileSync(large, lines.join('\n'));
    const rows = await read(open({ ...written(code, { large }), ...options }, state), {
      epochs: 2,
    });
    expect(createHash('sha256').update(JSON.stringify(rows)).digest('hex')).toBe(rest);
  });
});
