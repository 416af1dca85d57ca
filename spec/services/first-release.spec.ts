/** The two promises of docs/compatibility.md, held against a real build of the first release. */
import { execFile } from 'node:child_process';
import { copyFileSync, cpSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';

const FIRST = resolve('.ci/first-release/prefix');
const node = async (...args) =>
  (await promisify(execFile)(process.execPath, ['--no-warnings', ...args])).stdout;

it(
  'opens all that the first release stored, and finishes its jobs',
  { timeout: 300_000 },
  async () => {
    const [folder, program] = [newFolder(), 'spec/services/first-release/stored.mjs'];
    copyFileSync(program, join(FIRST, 'stored.mjs'));
    const kinds = 'deltas\ncheckpoints\nloaders\njobs\nmodels\n';
    expect(await node(join(FIRST, 'stored.mjs'), 'begin', folder)).toBe(kinds);
    expect(await node(program, 'finish', folder)).toBe(kinds);
  },
);

it('removes a cluster that the first release recorded', async () => {
  const home = newFolder();
  const run = (...args) =>
    promisify(execFile)(process.execPath, args, { env: { HOME: home, PATH: home } });
  const provider = join(FIRST, 'dist/lib/cluster/provider');
  const record = `require('${provider}/records.js').createRecord(
    require('${provider}/config.js').writeConfig({ provider: 'aws', name: 'old' }))`;
  await run('--eval', record);
  // The only ray that it can find reports success if it is handed a record.
  const ray = '[ -f "$3" ] && echo Requested 2 nodes to shut down. && echo No nodes remaining.';
  writeFileSync(join(home, 'ray'), `#!/bin/sh\n${ray}`, { mode: 0o755 });
  const { stdout } = await run('dist/lib/cli/main.js', 'cluster', 'down', 'old');
  expect(stdout).toContain('Removed the machines');
  expect(readdirSync(join(home, '.dogear/clusters'))).toEqual([]);
});

describe("the first release's examples, compiled against this one", { timeout: 300_000 }, () => {
  const project = newFolder(afterAll);
  const lines = join(project, 'lines.txt');
  const run = (name, ...args) => node(join(project, 'dist/examples', `${name}.js`), ...args);

  beforeAll(async () => {
    for (const name of ['examples', 'tsconfig.json']) {
      cpSync(join(FIRST, name), join(project, name), { recursive: true });
    }
    // Some of them reached the entry points by path.
    for (const name of readdirSync(join(project, 'examples'), { recursive: true })) {
      const path = join(project, 'examples', name);
      if (!path.endsWith('.ts')) continue;
      const code = readFileSync(path, 'utf8');
      writeFileSync(path, code.replace(/\.\.\/\.\.\/lib\/(\w+)\/index\.js/g, 'dogear/$1'));
    }
    writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
    mkdirSync(join(project, 'node_modules'));
    symlinkSync(resolve('.'), join(project, 'node_modules/dogear'));
    for (const name of readdirSync(join(FIRST, 'node_modules'))) {
      symlinkSync(join(FIRST, 'node_modules', name), join(project, 'node_modules', name));
    }
    writeFileSync(lines, Array.from({ length: 20_000 }, (_, line) => `line ${line}\n`).join(''));
    await node('node_modules/typescript/bin/tsc', '--project', project).catch(({ stdout }) => {
      throw new Error(stdout);
    });
  }, 300_000);

  it('read through a kill', async () => {
    expect(await run('loader/main', lines)).toContain('were the same');
    expect(await run('worker-pool/main', lines)).toContain('exactly once');
  });

  it('prepare the same tokens as on the first release, from its checkpoint', async () => {
    const [resumed, calm] = [newFolder(), newFolder()];
    const onFirst = (...args) => node(join(FIRST, 'dist/examples/pretraining/main.js'), ...args);
    await onFirst(resumed, '20');
    const ending = (output) => output.split('\n').slice(-4);
    expect(ending(await run('pretraining/main', resumed, '60'))).toEqual(
      ending(await onFirst(calm, '60')),
    );
  });

  it('train', async () => {
    const flags = ['--epochs', '1', '--per-digit', '20'];
    expect(await run('train/main', newFolder(), ...flags)).toMatch(/Weights: \w+/);
  });

  it('embed and search', async () => {
    const folder = newFolder();
    expect(await run('embed/main', folder, 'adv')).toMatch(/^\d{4} senses are embedded\.\n$/);
    const query = 'in the direction that the hands of a clock move';
    expect(await run('embed/search', folder, query)).toMatch(/^0\.\d\d clockwise: /);
  });
});
