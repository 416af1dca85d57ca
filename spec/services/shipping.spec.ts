/** The package where it is not loaded by Node from node_modules: in bundles, and on Bun. */
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';

/** Has Dogear as it is installed, with its dependencies and no optional peer. */
const project = newFolder(afterAll);

beforeAll(() => {
  const installed = join(project, 'node_modules/dogear');
  for (const path of ['package.json', 'dist/lib'])
    cpSync(path, join(installed, path), { recursive: true });
  mkdirSync(join(installed, 'node_modules'));
  for (const name of Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).dependencies)) {
    symlinkSync(resolve('node_modules', name), join(installed, 'node_modules', name));
  }
  cpSync('spec/services/shipping', project, { recursive: true });
});

function run(runtime, program, workers) {
  const options = {
    cwd: newFolder(),
    encoding: 'utf8',
    env: { ...process.env, DO_NOT_TRACK: '1' },
  };
  const { status, stdout, stderr } = spawnSync(runtime, [program, String(workers)], options);
  return { status, output: stdout + stderr };
}

const WELL = { status: 0, output: expect.stringContaining('All is well.') };

describe.each([
  ['cjs', 'cjs'],
  ['esm', 'mjs'],
])('a bundle in the format %s', (format, extension) => {
  async function bundle(folder, external = []) {
    const outfile = join(folder, `bundle.${extension}`);
    const entryPoints = [join(project, 'job.mjs')];
    await build({
      entryPoints,
      outfile,
      format,
      external,
      bundle: true,
      platform: 'node',
      logLevel: 'error',
    });
    return outfile;
  }

  it('runs a job with no package beside it, and with workers says what to mark as external', async () => {
    const program = await bundle(newFolder());
    expect(run(process.execPath, program, 0)).toEqual(WELL);
    expect(run(process.execPath, program, 2)).toEqual({
      status: 1,
      output: expect.stringContaining('--external:dogear'),
    });
  });

  it('runs a job with workers once Dogear and the dataset are external', async () => {
    const program = await bundle(project, ['dogear', './dataset.mjs']);
    expect(run(process.execPath, program, 2)).toEqual(WELL);
  });
});

it('Bun runs the core, an inline loader and a job', () => {
  expect(run(resolve('.ci/bun/prefix/bin/bun'), join(project, 'job.mjs'), 0)).toEqual(WELL);
});
