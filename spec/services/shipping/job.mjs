/** The core, a loader and a job that is stopped and run again. It takes the number of workers. */
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { decodeDelta, encodeDelta, IncrementalState, tracked } from 'dogear';
import { CheckpointStore } from 'dogear/checkpoint';
import { parquet } from 'dogear/data';
import { runJob } from 'dogear/jobs';
import { DataLoader } from 'dogear/loader';
import { dataset } from './dataset.mjs';

const workers = Number(process.argv[2]);
const ids = Array.from({ length: 600 }, (_, id) => `id-${id}`);

function writeInput() {
  const lines = (from) =>
    ids
      .slice(from, from + 200)
      .map((id) => `{"id":"${id}"}\n`)
      .join('');
  writeFileSync('a.jsonl.gz', gzipSync(lines(0)));
  // A zstd frame with one block that is stored as it is.
  const block = Buffer.from(lines(200));
  const head = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0x38, 0, 0, 0]);
  head.writeUIntLE(1 | (block.length << 3), 6, 3);
  writeFileSync('b.jsonl.zst', Buffer.concat([head, block]));
  writeFileSync('c.csv', ['id,text', ...ids.slice(400).map((id) => `${id},"a, b"`)].join('\n'));
}

function sendDeltas() {
  const state = tracked({ seen: new Set(), bytes: new Uint8Array(5000) });
  const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
  for (const id of ids.slice(0, 3)) {
    state.seen.add(id);
    receiver.applyDelta(decodeDelta(encodeDelta(sender.generateDelta(state))));
  }
  assert.deepEqual([...receiver.getState().seen], ids.slice(0, 3));
}

async function readThroughStops() {
  const store = await CheckpointStore.open('store');
  const read = [];
  for (let ended = false; !ended;) {
    const loader = new DataLoader({ dataset, workers, batchSize: 250 });
    const saved = await store.load();
    if (saved) loader.loadStateDict(saved.state.loader);
    const { value = [], done } = await loader[Symbol.asyncIterator]().next();
    read.push(...value.map(({ id }) => id));
    await store.save(loader.step, { loader });
    await loader.close();
    ended = done;
  }
  assert.deepEqual(read.sort(), ids.toSorted());
}

async function runThroughStop(name, options) {
  const stop = new AbortController();
  const job = { dataset, workers, checkpoint: name, output: `${name}-out`, ...options };
  const onProgress = ({ rows }) => rows > 0 && stop.abort();
  await runJob({ ...job, signal: stop.signal, onProgress });
  assert.equal((await runJob({ ...job, progress: false })).finished, true);
}

async function main() {
  writeInput();
  sendDeltas();
  await readThroughStops();

  await runThroughStop('rows', { processRow: ({ id }) => ({ id }) });
  const lines = readdirSync('rows-out').flatMap((name) =>
    readFileSync(`rows-out/${name}`, 'utf8').trim().split('\n'),
  );
  assert.deepEqual(lines.map((line) => JSON.parse(line).id).sort(), ids.toSorted());

  const process = (rows) => rows.map(({ id }) => ({ id }));
  await runThroughStop('batches', { process, format: 'parquet', idColumn: 'id' });
  const output = new DataLoader({ dataset: () => parquet('batches-out/*'), batchSize: 1000 });
  const { value: rows } = await output[Symbol.asyncIterator]().next();
  await output.close();
  assert.deepEqual(rows.map(({ id }) => id).sort(), ids.toSorted());
  console.log('All is well.');
}

// A CommonJS bundle has no top-level await.
main();
