/** Reads some files twice: in peace, and through kills with a checkpoint after every batch. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CheckpointStore } from 'dogear/checkpoint';
import { DataLoader } from 'dogear/loader';
import { chooseFiles } from './choose-files.js';
import { count, OPTIONS, train } from './dataset.js';
import type { Run, Saved } from './run.js';

interface Outcome {
  step: number;
  digest: number;
}

async function readInPeace(files: string[]): Promise<Outcome> {
  await using loader = new DataLoader({ ...OPTIONS, args: { files } });
  let [digest, lines] = [0, 0];
  for await (const batch of loader) {
    digest = train(digest, batch);
    lines += batch.length;
  }
  console.log(`Read ${count(lines)} shuffled lines in ${count(loader.step)} batches, inline.`);
  return { step: loader.step, digest };
}

async function readThroughKills(
  files: string[],
  folder: string,
  batches: number,
): Promise<Outcome> {
  const kills = { worker: Math.floor(batches / 4), self: Math.ceil(batches / 2) };
  console.log('Reading them again on 2 processes, with a checkpoint on disk after every batch.');
  run({ files, folder, workers: 2, mode: 'process', kills });
  console.log('Starting again, on 3 threads.');
  run({ files, folder, workers: 3 });
  await using store = await CheckpointStore.open(join(folder, 'checkpoints'), { readOnly: true });
  const saved = await store.load<Saved>();
  return { step: saved?.step ?? 0, digest: saved?.state.digest ?? 0 };
}

function run(settings: Run): void {
  const program = fileURLToPath(new URL('run.js', import.meta.url));
  const command = [program, JSON.stringify(settings)];
  const { status, signal } = spawnSync(process.execPath, command, { stdio: 'inherit' });
  if (status !== 0 && !(settings.kills && signal === 'SIGKILL')) throw new Error('The run failed.');
}

const folder = mkdtempSync(join(tmpdir(), 'dogear-start-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
try {
  const files = chooseFiles();
  const expected = await readInPeace(files);
  const { step, digest } = await readThroughKills(files, folder, expected.step);
  if (step !== expected.step || digest !== expected.digest) throw new Error('The batches differ.');
  console.log(`All ${count(step)} batches were the same, and in the same order.`);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
