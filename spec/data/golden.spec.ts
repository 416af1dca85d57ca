/** States that a release stored. Never rewrite golden/: a new version gets a file of its own. */
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { open, read, written } from '../loader/drive.js';

const cases = JSON.parse(readFileSync(new URL('golden/pipelines-1.json', import.meta.url), 'utf8'));

describe('a stored state of a pipeline', () => {
  it.each(cases)('goes on with the same rows: $name', async ({ code, options, state, rest }) => {
    expect((await read(open({ ...written(code), ...options }, state))).flat()).toEqual(rest);
  });
});
