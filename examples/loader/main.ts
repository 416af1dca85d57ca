/** Reads some files twice: in peace, and through a killed worker and a stop. The batches are equal. */
import { crc32 } from 'node:zlib';
import { DataLoader } from 'dogear/loader';
import { chooseFiles } from '../choose-files.js';
import dataset from './dataset.js';

const options = { dataset, args: { files: chooseFiles() }, shuffle: true, partitions: 4 };

const count = (value: number): string => value.toLocaleString('en-US');
const checksum = (batch: { line: string }[]): number =>
  crc32(batch.map(({ line }) => line).join('\n'));

async function readInPeace(): Promise<number[]> {
  await using loader = new DataLoader(options);
  const checksums = [];
  let lines = 0;
  for await (const batch of loader) {
    checksums.push(checksum(batch));
    lines += batch.length;
  }
  console.log(`Read ${count(lines)} shuffled lines in ${count(loader.step)} batches, inline.`);
  return checksums;
}

async function readThroughTrouble(batches: number): Promise<number[]> {
  const checksums = [];
  console.log('Reading them again, on 2 processes.');
  await using first = new DataLoader({ ...options, workers: 2, mode: 'process' });
  for await (const batch of first) {
    checksums.push(checksum(batch));
    if (first.step === Math.floor(batches / 3)) {
      console.log(`Killing a worker at batch ${count(first.step)}.`);
      process.kill(batch[0].pid, 'SIGKILL');
    }
    if (first.step >= (2 * batches) / 3) break;
  }
  const saved = JSON.stringify(first.stateDict());
  console.log(`Stopped at batch ${count(first.step)}, with ${count(saved.length)} bytes of JSON.`);

  console.log('Going on from there, on 3 threads.');
  await using second = new DataLoader({ ...options, workers: 3 });
  second.loadStateDict(JSON.parse(saved));
  while (second.epoch === 0) for await (const batch of second) checksums.push(checksum(batch));
  return checksums;
}

try {
  const expected = await readInPeace();
  const found = await readThroughTrouble(expected.length);
  if (found.join() !== expected.join()) throw new Error('The batches differ.');
  console.log(`All ${count(found.length)} batches were the same, and in the same order.`);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
