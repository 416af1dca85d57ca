import { execFileSync } from 'node:child_process';
import { LegacyESLint } from 'eslint/use-at-your-own-risk';
import { describe, expect, it } from 'vitest';

const node = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8' }).trim();

describe('the package', () => {
  it('loads its two packages and no I/O as `dogear`: no tfjs, S3, Parquet or worker code', () => {
    const hook = `import { writeSync } from 'node:fs';
      export const resolve = (name, context, next) => (writeSync(1, name + ' '), next(name, context));`;
    const program = `require('node:module').register(${JSON.stringify(`data:text/javascript,${hook}`)}); import('dogear')`;
    const names = node('-e', program).split(' ');
    expect([...new Set(names.filter((name) => !name.startsWith('.')))].sort()).toEqual([
      'dogear',
      'fast-equals',
      'immer',
      'node:buffer',
      'node:string_decoder',
      'node:util',
      'node:util/types',
      'node:zlib',
    ]);
  });
});

describe('the linter', () => {
  it.each([
    ['lib/state/a.ts', '../loader/index.js', 1],
    ['lib/state/diff/a.ts', '../../tfjs/index.js', 1],
    ['lib/state/a.ts', 'node:fs/promises', 1],
    ['lib/state/a.ts', '@tensorflow/tfjs', 1],
    ['lib/errors.ts', './state/index.js', 1],
    ['lib/loader/a.ts', '../storage/index.js', 1],
    ['lib/loader/a.ts', '../data/index.js', 0],
    ['lib/state/diff/a.ts', '../../errors.js', 0],
  ])('lets %s import %s with %i complaints', async (filePath, source, complaints) => {
    const [{ messages }] = await new LegacyESLint().lintText(`export { a } from '${source}';`, {
      filePath,
    });
    expect(messages.map(({ ruleId }) => ruleId)).toEqual(
      Array(complaints).fill('@typescript-eslint/no-restricted-imports'),
    );
  });
});
