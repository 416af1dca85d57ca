/** Seeded histories of an input that changes, and of runs that are killed, paused and let down. */
import assert from 'node:assert/strict';
import { afterEach, expect, it, vi } from 'vitest';
import { from } from '../../lib/data/index.js';
import { runJob } from '../../lib/jobs/index.js';
import { SinkOutput } from '../../lib/jobs/sinks/sink-output.js';
import { World } from '../simulation/world.js';
import { httpError, isRowError, range } from './jobs.js';
import { Table } from './sinks.js';

const FIRST = Number(process.env.DOGEAR_SEED ?? 1);
const COUNT = Number(process.env.DOGEAR_SCHEDULES ?? 12);
const EXPECTED = /^(FENCED|STORAGE_FAILED|MISSING_RANKS|WRONG_WORLD_SIZE|RANK_FAILED|SINK_FAILED)$/;

/** A text of 0 has no results, and one of 3 cannot be processed. */
const resultsOf = ({ id, text }) => range(text % 3).map(() => ({ id, text }));

class History {
  readonly counts = { repeated: 0, removed: 0, merged: 0 };
  readonly #texts = new Map(range(16).map((i) => [`row-${i}`, i % 3]));
  readonly #table = new Table();
  #version = 0;

  constructor(readonly world: World) {}

  async run() {
    const { world } = this;
    for (let era = 0; era < 3; era++) {
      world.faults = { pause: 0.004, kill: 0.002, failure: 0.002, staleLookup: 0.5 };
      for (const attempt of range(3)) this.#start(attempt && world.below(1200), true);
      for (let edits = 0; edits < 24; edits++) world.after(world.below(1500), () => this.#edit());
      await world.run();

      world.faults = {};
      for (const [id, text] of this.#texts) if (text === 3) this.#texts.set(id, 1);
      const results = this.#start(0, false);
      await world.run();
      const expected = this.#rows().flatMap(resultsOf);
      assert.deepEqual(this.#table.lines, expected.map(({ id, text }) => `${id}:${text}`).sort());
      assert(this.#table.rows.every(({ version }) => version === this.#version));
      assert.deepEqual([results[0].rows, results[0].failed], [this.#texts.size, 0]);
    }
    this.counts.repeated = this.#table.writes - this.#table.offered.size;
  }

  #rows() {
    return Array.from(this.#texts, ([id, text]) => ({ id, text }));
  }

  #edit() {
    const { below } = this.world;
    const id = `row-${1 + below(20)}`;
    if (below(60) === 0) this.#version = 1 - this.#version;
    else if (below(4) === 0) this.#texts.delete(id);
    else this.#texts.set(id, below(4));
  }

  /** All ranks of a run see the input as it was when the first of them started. */
  #start(after, isFaulty) {
    const { world } = this;
    const [worldSize, byRow, results] = [1 + (world.below(3) === 0), world.below(2) === 0, []];
    let input;
    const runRank = async (storage, rank, { written }) => {
      const { rows, version } = (input ??= { rows: this.#rows(), version: this.#version });
      const call = async (batch) => {
        await new Promise((resolve) => setTimeout(resolve, world.below(120)));
        if (batch.some(({ text }) => text === 3)) throw httpError(400);
        return batch.flatMap(resultsOf).map((result) => ({ ...result, version }));
      };
      // A call to the storage is where a process may be paused or killed, or lose a reply.
      const write = async (commit) => {
        await storage.get('before');
        if (isFaulty && world.below(5) === 0) throw new Error('The database is down.');
        await this.#table.write(commit);
        await storage.get('after');
      };
      const result = await runJob({
        ...(byRow ? { processRow: (row) => call([row]) } : { process: call }),
        ...{ dataset: () => from(rows), checkpoint: storage, sink: { write }, rank, worldSize },
        ...{ idColumn: 'id', versionOf: ({ text }) => text, version: `${version}`, isRowError },
        ...{ batchSize: 2, concurrency: 2, commitEveryMs: 30 + world.below(300), retries: 1 },
        ...{ retryDelayMs: 1, maxFailedRows: Infinity, rankTimeoutMs: 2000, progress: false },
      });
      results.push(result);
      this.counts.removed += result.changes.removed;
      this.counts.merged += written.filter(
        (key) => /^ledger/.test(key) && !world.files.has(key),
      ).length;
    };
    const forgive = (error) => assert(isFaulty && EXPECTED.test(error.code), error);
    for (const rank of range(worldSize)) {
      world.spawn((storage, own) => runRank(storage, rank, own).catch(forgive), after);
    }
    return results;
  }
}

async function run(seed) {
  const history = new History(new World(seed));
  const { random } = Math;
  Object.assign(performance, { now: () => 0 });
  Math.random = () => history.world.random();
  try {
    await history.run();
  } catch (cause) {
    throw new Error(`The history with seed ${seed} failed: ${cause.message}`, { cause });
  } finally {
    delete performance.now;
    Math.random = random;
  }
  const { pause, kill } = history.world.counts;
  return { ...history.counts, pause, kill };
}

afterEach(() => vi.restoreAllMocks());

it(
  `leaves a sink as a fresh run would build it, in ${COUNT} histories`,
  { timeout: 0 },
  async () => {
    const totals = {};
    for (const seed of range(COUNT, FIRST)) {
      for (const [name, count] of Object.entries(await run(seed)))
        totals[name] = (totals[name] ?? 0) + count;
    }
    if (process.env.DOGEAR_SCHEDULES) console.log(totals);
    for (const [name, count] of Object.entries(totals)) {
      expect(count, name).toBeGreaterThanOrEqual(Math.floor(COUNT / 10));
    }
  },
);

it('finds the fault in a job that counts a failed write as made', async () => {
  const { publish } = SinkOutput.prototype;
  vi.spyOn(SinkOutput.prototype, 'publish').mockImplementation(function (...args) {
    return publish.apply(this, args).catch(() => true);
  });
  const search = async () => {
    for (const seed of range(100, 1)) await run(seed);
  };
  await expect(search()).rejects.toThrow(/^The history with seed \d+ failed/);
});
