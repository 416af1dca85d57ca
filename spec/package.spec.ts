import { execFileSync } from 'node:child_process';
import { LegacyESLint } from 'eslint/use-at-your-own-risk';
import { describe, expect, it } from 'vitest';

const node = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8' }).trim();

describe('the package', () => {
  const exported =
    'DogearError IncrementalState IncrementalWorkerState PathMap decodeDelta encodeDelta flatten unflatten';

  it('gives the same few names to import and to require', () => {
    expect(node('-e', `import('dogear').then((all) => console.log(...Object.keys(all)))`)).toBe(
      exported,
    );
    expect(node('-e', `console.log(...Object.keys(require('dogear')))`)).toBe(exported);
  });

  it('loads no tfjs', () => {
    expect(node('-p', `require('dogear'), typeof globalThis._tfengine`)).toBe('undefined');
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
