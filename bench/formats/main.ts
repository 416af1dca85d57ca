/** `webdataset` beside tar-stream alone, and its memory and state as a shard grows. */
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { extract, pack } from 'tar-stream';
import { raceDelays, type RemotePass } from '../files/latency.js';
import { inTurns, millisOf } from '../files/setting.js';
import { atLeast, atMost, figure, printTable } from '../report.js';
import { median, spreadOf } from '../turns.js';
import { commandFor, parseCount, scratchFolder } from '../setup.js';
import { BATCH_SIZE, readShards, type Pass } from './pass.js';

const { parts, megabytes, rounds } = commandFor('bench:formats', ['speed', 'memory', 'latency'])
  .option('--megabytes <count>', 'the size of a shard', parseCount, 100)
  .option('--rounds <count>', 'passes for each entrant, of which the median counts', parseCount, 5)
  .parse()
  .opts<{ parts: string[]; megabytes: number; rounds: number }>();
const folder = scratchFolder();

/** Each sample is an image and a label. */
async function writeShard(
  bytes: number,
  imageBytes: number,
): Promise<{ path: string; rows: number }> {
  const path = join(folder, `${bytes}-${imageBytes}.tar`);
  const rows = Math.round(bytes / (imageBytes + 2048));
  const archive = pack();
  const written = pipeline(archive, createWriteStream(path));
  const image = randomBytes(imageBytes);
  for (let i = 0; i < rows; i++) {
    archive.entry({ name: `${i}.cls` }, String(i % 1000));
    await new Promise((done) => archive.entry({ name: `${i}.jpg` }, image, done));
  }
  archive.finalize();
  await written;
  return { path, rows };
}

/** By events, which is its faster way. It makes the same rows and batches, of views where it can. */
async function tarStream(path: string): Promise<number> {
  let rows = 0;
  let batch: Record<string, unknown>[] = [];
  const archive = extract().on('entry', ({ name }, entry, next) => {
    const [key, field] = name.split('.');
    if (batch.at(-1)?.__key__ !== key) {
      if (rows++ % BATCH_SIZE === 0) batch = [];
      batch.push({ __key__: key });
    }
    const chunks: Buffer[] = [];
    entry.on('data', (chunk) => chunks.push(chunk as Buffer));
    entry.on('end', () => {
      batch[batch.length - 1][field] = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
      next();
    });
  });
  await pipeline(createReadStream(path, { highWaterMark: 2 ** 20 }), archive);
  return rows;
}

if (parts.includes('speed')) {
  const table: Record<string, string>[] = [];
  for (const imageBytes of [3000, 100_000]) {
    const { path, rows } = await writeShard(megabytes * 1e6, imageBytes);
    const [ours, theirs] = await inTurns(rounds, [
      () => millisOf(rows, async () => (await readShards([path])).rows),
      () => millisOf(rows, () => tarStream(path)),
    ]);
    table.push({
      Image: `${imageBytes / 1000} kB`,
      'Dogear, ms': spreadOf(ours),
      'tar-stream, ms': spreadOf(theirs),
      Ratio: atLeast(median(theirs) / median(ours), 0.7),
    });
  }
  printTable(`A shard of ${megabytes} MB, inline and resumable after every batch`, table);
}

if (parts.includes('memory')) {
  const table: Record<string, string>[] = [];
  const script = fileURLToPath(new URL('peak.js', import.meta.url));
  for (const size of [megabytes, 4 * megabytes, 16 * megabytes]) {
    const { path } = await writeShard(size * 1e6, 100_000);
    const output = execFileSync(process.execPath, [script, path], { encoding: 'utf8' });
    const { peakBytes, state } = JSON.parse(output) as Pass & { peakBytes: number };
    table.push({
      'Shard, MB': figure(size),
      'Peak memory, MB': figure(peakBytes / 1e6),
      "The loader's whole state as JSON, bytes": atMost(JSON.stringify(state).length, 1000),
    });
  }
  printTable('Memory and state, in a process of its own', table);
}

if (parts.includes('latency')) {
  const passes: RemotePass[] = [];
  for (const size of [0.5, 5, 50]) {
    const { path, rows } = await writeShard(size * 1e6, 3000);
    const copies = Math.ceil((3 * megabytes) / size);
    const time = (urls: string): Promise<number> =>
      millisOf(copies * rows, async () => (await readShards([urls])).rows);
    passes.push({ name: `Shards of ${size} MB`, path, copies, time });
  }
  await raceDelays(folder, passes, rounds);
}
