/**
 * `node stored.mjs begin FOLDER` stores every kind of data and stops half-way. `finish` goes on from
 * there and checks the outcome. Each runs on whichever release the name `dogear` leads to.
 */
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { gzipSync } from 'node:zlib';
import * as tf from '@tensorflow/tfjs';
import { decodeDelta, encodeDelta, IncrementalState } from 'dogear';
import { CheckpointStore } from 'dogear/checkpoint';
import { csv, from, jsonl, mix, paged, parquet, text } from 'dogear/data';
import { RowLedger, runJob } from 'dogear/jobs';
import { DataLoader } from 'dogear/loader';
import { loadModelState, modelState } from 'dogear/tfjs';
import { parquetWriteBuffer } from 'hyparquet-writer';

const [act, folder, victim] = process.argv.slice(2);
process.chdir(folder);

const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const keep = (name, value) => writeFileSync(name, serialize(value));
const kept = (name) => deserialize(readFileSync(name));
const ROWS = times(600, (id) => ({ id, text: `Zoë ${id} ${'x'.repeat(id % 7 ? 20 : 2000)}` }));
const IDS = ROWS.map(({ id }) => id);

const stateAt = (step, rank = 0) => ({
  ...{ step, rank, at: new Date(step), big: 2n ** 70n, zero: -0 },
  seen: new Set(times(10 * step, String)),
  byId: new Map(times(step, (id) => [id, { id }])),
  weights: new Float32Array(5000).map((_, index) => (index < step ? NaN : index)),
});

const deltas = {
  begin() {
    const sender = new IncrementalState();
    keep(
      'deltas',
      times(5, (step) => encodeDelta(sender.generateDelta(stateAt(step)))),
    );
  },
  finish() {
    const receiver = new IncrementalState();
    for (const bytes of kept('deltas')) receiver.applyDelta(decodeDelta(bytes));
    assert.deepEqual(receiver.getState(), stateAt(4));
  },
};

const openRanks = () =>
  Promise.all([0, 1].map((rank) => CheckpointStore.open('store', { rank, worldSize: 2 })));
const saveOnAll = (stores, step) =>
  Promise.all(stores.map((store, rank) => store.save(step, stateAt(step, rank))));

const checkpoints = {
  async begin() {
    const stores = await openRanks();
    for (const step of [1, 2, 3, 4, 5]) await saveOnAll(stores, step);
  },
  async finish() {
    const stores = await openRanks();
    assert.deepEqual(await stores[1].load(), { step: 5, state: stateAt(5, 1) });
    await saveOnAll(stores, 6);
    assert.deepEqual((await stores[0].loadAll(4)).states, [stateAt(4, 0), stateAt(4, 1)]);
  },
};

const pages = () =>
  paged((at = 0) => ({ rows: ROWS.slice(at, at + 45), next: at + 45 < 600 ? at + 45 : null }));
const DATASETS = {
  indexed: () => ({ length: 600, get: (index, random) => [index, random()] }),
  iterable({ partition, partitions }) {
    let next = partition;
    return {
      *[Symbol.iterator]() {
        while (next < 600) yield (next += partitions) - partitions;
      },
      stateDict: () => ({ next }),
      loadStateDict: (state) => ({ next } = state),
    };
  },
  jsonl: () => jsonl('rows.jsonl').shuffle(50),
  gzip: () => jsonl(['rows.jsonl.gz', 'broken.jsonl'], { onError: 'skip' }),
  csv: () => csv('rows.csv').filter((row, random) => random() < 0.8),
  text: () => text('rows.csv').map(async (line, random) => line + random(), { concurrency: 4 }),
  parquet: () => parquet('rows.parquet').flatMap(({ id }) => [id, -id]),
  paged: () => pages().shuffle(30),
  mix: () =>
    mix([from(IDS).repeat(), jsonl('rows.jsonl').map(({ id }) => -id)], {
      weights: [3, 1],
      until: 'first',
    })
      .map((id) => [id, id, id])
      .pack(5)
      .take(400),
};

/** The batches to the end of the second epoch, and the state before each. */
async function readOn(name, shuffle, state) {
  const options = { dataset: DATASETS[name], shuffle, seed: 7, partitions: 3, batchSize: 16 };
  const loader = new DataLoader(options);
  if (state) loader.loadStateDict(state);
  const [batches, states] = [[], [loader.stateDict()]];
  while (loader.epoch < 2) {
    for await (const batch of loader) [batches.push(batch), states.push(loader.stateDict())];
  }
  await loader.close();
  return { batches, states };
}

const ORDERS = Object.keys(DATASETS).flatMap((name) =>
  (['iterable', 'paged'].includes(name) ? [false] : [false, true]).map((shuffle) => [
    name,
    shuffle,
  ]),
);

const loaders = {
  async begin() {
    const lines = ROWS.map((row) => `${JSON.stringify(row)}\n`).join('');
    writeFileSync('rows.jsonl', lines);
    writeFileSync('rows.jsonl.gz', gzipSync(lines));
    writeFileSync('broken.jsonl', `{"id":-1}\n{"loss":NaN}\n{"id":\n{"id":-2}\n`.repeat(20));
    writeFileSync(
      'rows.csv',
      `id,text\n${ROWS.map(({ id, text }) => `${id},"${text}"\n`).join('')}`,
    );
    const columnData = [{ name: 'id', type: 'INT32', data: IDS }];
    writeFileSync(
      'rows.parquet',
      Buffer.from(parquetWriteBuffer({ columnData, rowGroupSize: 70 })),
    );
    for (const order of ORDERS) keep(order.join('-'), await readOn(...order));
  },
  async finish() {
    for (const order of ORDERS) {
      const { batches, states } = kept(order.join('-'));
      assert(batches.length > 20);
      for (let step = 0; step < states.length; step += 11) {
        const rest = (await readOn(...order, step > 0 && states[step])).batches;
        // The copy makes a Buffer a Uint8Array, as keeping it did.
        assert.deepEqual(deserialize(serialize(rest)), batches.slice(step), `${order} at ${step}`);
      }
    }
  },
};

const JOBS = {
  files: { dataset: () => jsonl('rows.jsonl').shuffle(40), partitions: 2 },
  pages: { dataset: pages, format: 'parquet' },
  ids: { dataset: () => from(ROWS), idColumn: 'id' },
  ranks: { dataset: () => from(ROWS), partitions: 4, worldSize: 2 },
};
const BAD = [3, 580];

/** `atHalf` is called once the job has committed some rows, and finished more. */
function run(name, ending, atHalf) {
  const stop = new AbortController();
  let seen = 0;
  async function process(rows) {
    await new Promise((resolve) => setTimeout(resolve, atHalf ? 10 : 0));
    if ((seen += rows.length) > 300) atHalf?.(stop);
    if (rows.some(({ id }) => BAD.includes(id))) throw new RangeError('A bad row.');
    return rows;
  }
  const options = {
    ...{ checkpoint: `${name}-${ending}`, output: `${name}-${ending}-out`, process },
    ...{ batchSize: 8, concurrency: 2, commitEveryMs: 20, retryDelayMs: 0, maxFailedRows: 2 },
    ...{ progress: false, signal: stop.signal, ...JOBS[name] },
  };
  return Promise.all(times(options.worldSize ?? 1, (rank) => runJob({ ...options, rank })));
}

async function readAll(source) {
  const rows = [];
  for await (const batch of new DataLoader({ dataset: () => source })) rows.push(...batch);
  return rows;
}

const jobs = {
  async begin() {
    for (const name of Object.keys(JOBS)) {
      assert.equal((await run(name, 'stopped', (stop) => stop.abort()))[0].finished, false);
      const args = [process.argv[1], 'die', '.', name];
      assert.equal(spawnSync(process.execPath, args, { stdio: 'inherit' }).signal, 'SIGKILL');
    }
    await (await RowLedger.open('ledger', { idColumn: 'id' })).write(ROWS);
  },
  async finish() {
    for (const [name, { format = 'jsonl' }] of Object.entries(JOBS)) {
      for (const ending of ['stopped', 'killed']) {
        const [{ finished, rows, failed }] = await run(name, ending);
        assert.deepEqual([finished, rows, failed], [true, 598, 2]);
        const output = await readAll(
          { jsonl, parquet }[format](`${name}-${ending}-out/*.${format}`),
        );
        const ids = output.map(({ id }) => id).concat(BAD);
        assert.deepEqual(
          ids.sort((a, b) => a - b),
          IDS,
          `${name}, ${ending}`,
        );
      }
    }
    assert.equal((await (await RowLedger.open('ledger', { idColumn: 'id' })).ids()).size, 600);
  },
};

function newModel() {
  const model = tf.sequential({ layers: [tf.layers.dense({ units: 2, inputShape: [3] })] });
  model.compile({ optimizer: 'adam', loss: 'meanSquaredError' });
  return model;
}

async function trainOn(model) {
  await model.trainOnBatch(tf.ones([4, 3]), tf.ones([4, 2]));
  return model.getWeights().map((weight) => weight.arraySync());
}

const models = {
  async begin() {
    const model = newModel();
    await trainOn(model);
    await (await CheckpointStore.open('model')).save(1, await modelState(model));
    keep('weights', await trainOn(model));
  },
  async finish() {
    const model = newModel();
    await loadModelState(model, (await (await CheckpointStore.open('model')).load()).state);
    assert.deepEqual(await trainOn(model), kept('weights'));
  },
};

if (act === 'die') await run(victim, 'killed', () => process.kill(process.pid, 'SIGKILL'));
for (const [name, kind] of Object.entries({ deltas, checkpoints, loaders, jobs, models })) {
  await kind[act]();
  console.log(name);
}
