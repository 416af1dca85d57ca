import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { readLines } from '../../dist/examples/worker-pool/lines.js';
import { supervise } from '../../dist/examples/worker-pool/supervise.js';
import { newFolder } from '../folders.js';
import { times } from '../state/exact.js';

const folder = newFolder(afterAll);

function save(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const run = (...files) =>
  spawnSync(process.execPath, ['dist/examples/worker-pool/main.js', ...files], {
    encoding: 'utf8',
  });

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

describe('the worker pool', () => {
  it('delivers each line of WordNet once through a kill, in far fewer bytes than whole states', () => {
    const { status, stdout } = run();
    expect(stdout).toMatch(/117,907 lines[^]*Killing worker 0[^]*exactly once/);
    expect(Number(/([\d.]+) times as many/.exec(stdout)[1])).toBeGreaterThan(30);
    expect(status).toBe(0);
  });

  it('gives the very same batches however often its thread is killed', async () => {
    const files = ['a', 'b'].map((name) => save(name, times(3001, (i) => name + i).join('\n')));
    const job = { files, workerId: 1, workers: 2 };
    const rowsOf = async (shouldKill) =>
      (await collect(supervise(job, shouldKill))).map(({ rows }) => rows);
    let batches = 0;
    const calm = await rowsOf(() => false);
    expect(calm.flat()).toHaveLength(3000);
    expect(await rowsOf(() => [1, 2, 20, 31, 32, 60, 93].includes(++batches))).toEqual(calm);
  });

  it('takes files that are empty, or shorter than a batch', () => {
    expect(run(save('empty', ''), save('short', 'one\n')).stdout).toContain('exactly once');
  });

  it.each(['a\n\né\n', 'a\r\n\r\né\r\n', '\ufeffa\n\né'])(
    'reads %j as three lines',
    async (text) => {
      expect(await collect(readLines(save('lines', text)))).toEqual(['a', '', 'é']);
    },
  );

  it.each([
    ['is missing', () => join(folder, 'missing'), 'ENOENT'],
    ['is a folder', () => folder, 'EISDIR'],
    [
      'is not UTF-8',
      () => save('latin', Buffer.from('café\n', 'latin1')),
      'not valid for encoding',
    ],
  ])('names a file that %s', (_, makeFile, cause) => {
    const file = makeFile();
    const { status, stderr } = run(file);
    expect(stderr).toContain(file);
    expect(stderr).toContain(cause);
    expect(status).toBe(1);
  });
});
