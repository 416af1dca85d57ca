/** One seeded schedule of copies of a job, their ranks and faults, and the judge of what they leave. */
import assert from 'node:assert/strict';
import { runJob } from '../../lib/jobs/index.js';
import { folderOf } from '../../lib/jobs/places.js';
import { World } from '../simulation/world.js';
import { failingOn, idsOf, range, readRows, rowsOf, sorted } from './jobs.js';

/** How a run may end when others interfere. Any other error is a fault. */
const EXPECTED = ['FENCED', 'STORAGE_FAILED', 'MISSING_RANKS', 'WRONG_WORLD_SIZE', 'RANK_FAILED'];

/** Of six partitions, one has no rows and one has half of them. */
const IDS = range(180).filter((id) => id % 6 === 1 || (id % 6 > 1 && id < 48));
/** Half of these pass once a run sets `retryFailed`. */
const BAD = [13, 44, 20, 31];
const HOPELESS = BAD.slice(0, 2);
const dataset = () =>
  rowsOf(range(180))()
    .filter(({ id }) => IDS.includes(id))
    .shuffle(12);

export class Schedule {
  readonly world: World;
  readonly counts = { fenced: 0, stopped: 0, resumed: 0, damaged: 0, tookOver: 0, retried: 0 };
  readonly #idColumn: string | undefined;
  /** The chance in four that a run is unordered, so that some jobs change between the two. */
  readonly #unordered: number;
  readonly #mayRetry: boolean;
  /** What was ever published, by key. */
  readonly #published = new Map<string, Uint8Array>();
  #faults: Error[] = [];
  readonly #processes = [];

  constructor(seed: number) {
    const world = (this.world = new World(seed));
    const rate = (most) => world.below(3) * (most / 2);
    world.faults = {
      pause: rate(0.006),
      kill: rate(0.003),
      failure: rate(0.004),
      staleLookup: rate(1),
    };
    this.#idColumn = world.below(3) === 0 ? 'id' : undefined;
    this.#unordered = [0, 2, 4, 4][world.below(4)];
    this.#mayRetry = world.below(2) === 0;
  }

  async run(): Promise<void> {
    const { world } = this;
    const hasRanks = world.below(4) === 0;
    const span = hasRanks ? 2000 : 500;
    for (let attempt = 0, attempts = 2 + world.below(3); attempt < attempts; attempt++) {
      const worldSize = hasRanks ? 1 + world.below(3) : 1;
      const start = attempt && world.below(span);
      const shared = { worldSize, ...this.#chooseMode(this.#mayRetry && attempt > 0) };
      for (const rank of range(worldSize)) {
        const run = (storage) => this.#forgive(this.#run(storage, { rank, ...shared }, true));
        this.#spawn(run, start + world.below(8));
      }
    }
    const damage = world.below(3);
    if (damage === 1) world.after(world.below(span), () => this.#damageOneFile());
    await world.run();
    if (damage === 2) this.#damageOneFile();

    world.faults = {};
    this.#spawn((storage) => this.#finish(storage));
    await world.run();
    if (this.#faults.length > 0) throw this.#faults[0];
  }

  #spawn(program, after = 0) {
    this.world.spawn((storage, own) => (this.#processes.push(own), program(storage)), after);
  }

  #chooseMode(retryFailed) {
    const ordered = this.world.below(4) >= this.#unordered;
    return { ordered, retryFailed, byRow: !ordered && this.world.below(3) > 0 };
  }

  async #run(storage, { byRow, ...ranks }, mayStop) {
    const { world } = this;
    const before = new Set(this.#publishedIds());
    if (before.size > 0) this.counts.resumed++;
    const stop = new AbortController();
    const process = async (rows) => {
      // A good row is tried again by itself, to tell a bad row from an outage.
      const again = (rows.length > 1 || !ranks.ordered) && rows.find(({ id }) => before.has(id));
      if (again) this.#faults.push(new Error(`Row ${again.id} was published, and processed again`));
      if (mayStop && world.below(byRow ? 200 : 60) === 0) stop.abort();
      await new Promise((resolve) => setTimeout(resolve, world.below(ranks.worldSize * 60)));
      return failingOn(...(ranks.retryFailed ? HOPELESS : BAD))(rows);
    };
    const result = await runJob({
      ...{ dataset, partitions: 6, idColumn: this.#idColumn, ...ranks },
      ...(byRow ? { processRow: (row) => process([row]) } : { process }),
      checkpoint: folderOf(storage, 'checkpoint/'),
      output: folderOf(storage, 'output/'),
      batchSize: 2 + world.below(6),
      concurrency: 1 + world.below(byRow ? 8 : 3),
      commitEveryMs: mayStop ? 20 + world.below(ranks.ordered ? 100 : 900) : 10_000,
      ...{ retries: 0, maxFailedRows: BAD.length, rankTimeoutMs: 1000, progress: false },
      signal: stop.signal,
    });
    if (!result.finished) this.counts.stopped++;
    else assert(this.#publishedIds().length >= IDS.length - BAD.length, 'It finished early');
    return result;
  }

  /** With the faults over, one more run completes the job. */
  async #finish(storage) {
    const mode = this.#chooseMode(this.#mayRetry);
    const result = await this.#run(storage, { rank: 0, worldSize: 1, ...mode }, false).catch(
      (error) => {
        // Only a job's very first checkpoint has no other beside it.
        const isLost = error.code === 'DAMAGED_CHECKPOINT' && this.counts.damaged > 0;
        if (!isLost || this.#published.size > 0) throw error;
      },
    );
    if (!result) return;
    const bad = this.#mayRetry ? HOPELESS : BAD;
    const good = IDS.filter((id) => !bad.includes(id));
    assert.deepEqual(result, { rows: good.length, failed: bad.length, skipped: 0, finished: true });
    assert.deepEqual(sorted(this.#publishedIds()), good);
    const failures = await readRows(storage, 'output/failed/');
    assert.deepEqual(sorted(failures.map(({ row }) => row.id)), sorted(bad));
    const written = this.#processes.flatMap(({ written }) => written);
    if (written.some((key) => key.includes('/logged-'))) this.counts.tookOver++;
    const isReplaced = (key) => key.startsWith('output/failed/') && !this.world.files.has(key);
    if (written.some(isReplaced)) this.counts.retried++;
    const ledger = idsOf(await readRows(storage, 'checkpoint/ledger/')).map(Number);
    assert.deepEqual(sorted(ledger), this.#idColumn ? IDS : []);
    assert.deepEqual(await storage.list('checkpoint/staging/'), []);
  }

  #publishedIds() {
    const { files } = this.world;
    for (const [key, bytes] of this.#published) assert(files.get(key) === bytes, `${key} changed`);
    for (const [key, bytes] of files)
      if (key.startsWith('output/part-')) this.#published.set(key, bytes);
    return [...this.#published]
      .flatMap(([, bytes]) => Buffer.from(bytes).toString().trim().split('\n'))
      .map((line) => JSON.parse(line).id);
  }

  /** One of the newest files of the checkpoints. */
  #damageOneFile() {
    const { files, below } = this.world;
    const folder = `checkpoint/${below(3) > 0 ? 'parts' : 'manifests'}/`;
    const keys = [...files.keys()].filter((key) => key.startsWith(folder)).slice(-8);
    if (keys.length === 0) return;
    const bytes = files.get(keys[below(keys.length)]);
    bytes[below(bytes.length)] ^= 1 << below(8);
    this.counts.damaged++;
  }

  async #forgive(running) {
    await running.catch((error) => {
      if (error.code === 'FENCED') this.counts.fenced++;
      if (error.code === 'DAMAGED_CHECKPOINT' && this.counts.damaged > 0) return;
      // A rank whose first rows are all bad may have no good one to judge them by.
      if (error.message.includes('No row has succeeded yet')) return;
      if (!EXPECTED.includes(error.code)) throw error;
    });
  }
}
