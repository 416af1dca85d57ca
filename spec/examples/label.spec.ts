import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { readNouns } from '../../examples/label/nouns.js';
import { openStorage } from '../../lib/storage/index.js';
import { newFolder } from '../folders.js';
import { idsOf, readRows } from '../jobs/jobs.js';

it('labels each text once with a simulated service, and says that it is one', async () => {
  const folder = newFolder();
  const args = ['dist/examples/label/main.js', folder, '--rows', '150'];
  const env = { ...process.env, OPENAI_BASE_URL: '' };
  const { stdout } = await promisify(execFile)(process.execPath, args, { env });
  expect(stdout).toContain('simulated service');
  const output = await openStorage(join(folder, 'labels'));
  const [labelled, failed] = [await readRows(output), await readRows(output, 'failed/')];
  const ids = idsOf([...labelled, ...failed.map(({ row }) => row)]);
  expect(ids.sort()).toEqual(idsOf(readNouns(150)).sort());
  expect(new Set(labelled.map(({ label }) => label)).size).toBe(4);
});
