/** One seeded schedule of writers, readers and faults, and the judge of what they see. */
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { CheckpointStore, StorageReader } from '../../lib/checkpoint/index.js';
import { IncrementalState } from '../../lib/state/index.js';
import { World } from '../simulation/world.js';
import { clone, random } from '../state/arbitraries.js';
import { times } from '../state/exact.js';

/** How a call may end when others interfere. Any other error is a fault. */
const EXPECTED = ['FENCED', 'STORAGE_FAILED', 'MISSING_RANKS', 'WRONG_WORLD_SIZE'];

/** Saves are ordered by their writer's generation, and then by their count within it. */
const idOf = (generation, count) => 100 * generation + count;
const generationOf = (id) => Math.floor(id / 100);

/** Each save leaves its own mark, so a delta on the wrong parent gives no state that was saved. */
function advance(state, id, step) {
  Object.assign(state, { id, step });
  state.marks[id % 100] = id;
  if (id % 5 === 0) state.tensor.data.fill(id);
  return state;
}

const newState = (rank) => ({
  rank,
  marks: Array(20).fill(0),
  tensor: { $dogear: 'tensor', dtype: 'int32', shape: [2], data: new Int32Array(2) },
  ballast: 'x'.repeat(5000),
});

export class Schedule {
  readonly world: World;
  readonly counts = {
    confirmed: 0,
    fenced: 0,
    loaded: 0,
    tagsLoaded: 0,
    foldsLoaded: 0,
    damaged: 0,
  };
  /** Every state that was passed to `save`, by id and rank. */
  readonly #saved = new Map<string, unknown>();
  /** The saves that were confirmed to any rank. */
  readonly #confirmed = new Set<number>();
  /** Those that were saved with the tag, and those of them that were confirmed. */
  readonly #mayBeTagged = new Set<number>();
  readonly #tagged = new Set<number>();
  /** What the ranks of each generation resumed from. */
  readonly #resumed = new Map<number, number>();
  #damage: { key: string; begun: Set<string> } | undefined;

  constructor(readonly seed: number) {
    this.world = new World(seed);
    const rate = (most) => this.world.below(3) * (most / 2);
    this.world.faults = {
      pause: rate(0.03),
      kill: rate(0.004),
      failure: rate(0.01),
      staleLookup: rate(1),
    };
  }

  async run(): Promise<void> {
    const { world } = this;
    const hasRanks = world.below(3) === 0;
    const span = (hasRanks ? 700 : 250) * (1 + world.below(3));
    for (let attempt = 0, attempts = 2 + world.below(3); attempt < attempts; attempt++) {
      const worldSize = hasRanks && world.below(4) > 0 ? 3 : 1;
      const options = { worldSize, keep: 1 + world.below(3), rankTimeoutMs: 300 };
      const start = attempt && world.below(span);
      for (let rank = 0; rank < worldSize; rank++) {
        const write = (storage) => this.#write(storage, { ...options, rank });
        world.spawn(this.#forgiving(write), start + world.below(8));
      }
    }
    times(2, () => world.spawn(this.#forgiving(this.#read.bind(this)), world.below(span)));
    if (world.below(2) === 0) world.after(world.below(1.5 * span), () => this.#damageOneFile());
    await world.run();
    this.#checkHandovers();

    world.faults = {};
    world.spawn((storage) => this.#recover(storage));
    await world.run();
  }

  #open(storage, options) {
    const reader = new StorageReader(storage);
    reader.readMetadata = async (folder) => {
      const metadata = await StorageReader.prototype.readMetadata.call(reader, folder);
      const sequence = Number(folder.split('/')[2]);
      if (metadata.parts[0].needs?.at(-1) < sequence - 1) this.counts.foldsLoaded++;
      return metadata;
    };
    return CheckpointStore.open(storage, { ...options, reader });
  }

  async #write(storage, options) {
    const store = await this.#open(storage, options);
    const generation = store.generation.number;
    const below = random(2 * (1000 * this.seed + generation)); // The same on all its ranks.
    let loaded = await this.#load(store);
    const resumed = loaded?.states[0].id ?? 0;
    assert.equal(resumed, this.#resumed.get(generation) ?? resumed, 'Ranks resumed apart');
    this.#resumed.set(generation, resumed);
    const [earlier] = below(4) === 0 ? await store.steps() : [];
    if (earlier !== undefined) loaded = await this.#load(store, earlier);

    const state = newState(options.rank);
    // Only a long run of saves folds its deltas. Half of the writers save through a tracker.
    const most = below(3) === 0 ? 19 : 7;
    const tracker = below(2) === 0 && new IncrementalState(state);
    const saves = [];
    for (let count = 1, last = most - below(7), step = loaded?.step ?? 0; count <= last; count++) {
      const id = idOf(generation, count);
      advance(state, id, (step += below(5) > 0 ? 1 : 0));
      this.#saved.set(`${id} ${options.rank}`, clone(state));
      if (tracker) tracker.generateDelta(state);
      const tag = below(4) === 0 ? 'best' : undefined;
      if (tag) this.#mayBeTagged.add(id);
      const save = async () => {
        await store.save(step, tracker || state, { tag });
        if (tag) this.#tagged.add(id);
        this.#confirmed.add(id);
        this.counts.confirmed++;
      };
      saves.push(this.#forgiving(save)());
      if (below(4) > 0 && !(await saves.at(-1)) && below(2) === 0) break;
    }
    await Promise.all(saves);
  }

  async #read(storage) {
    const store = await this.#open(storage, { readOnly: true });
    for (let count = 0; count < 2; count++) await this.#load(store);
    await this.#loadTag(store);
  }

  /** With the faults over, a new writer resumes, saves, and leaves no garbage. */
  async #recover(storage) {
    let store, loaded;
    try {
      store = await this.#open(storage, { keep: 1 });
      loaded = await this.#load(store);
    } catch (error) {
      if (error.code !== 'DAMAGED_CHECKPOINT' || !this.#damage) throw error;
      // Where the head itself is lost, the manifest before it named nothing.
      const kept = store ? (await store.steps()).length : Math.min(this.#confirmed.size, 1);
      assert(kept < 2, 'One damaged file lost all');
      assert(store || this.#damage.key.startsWith('manifests/'), error);
      return;
    }
    const step = (loaded?.step ?? 0) + 100;
    await store.save(step, 'last');
    assert.deepEqual(await store.load(), { step, state: 'last' });
    assert.deepEqual(await storage.list('messages/'), []);
    await store.save(step + 1, 'and another, after which only the tag keeps anything old');
    await this.#forgiving(() => this.#loadTag(store))();
  }

  /** Only a damaged manifest may take the tag back. Damage to its parts is an error. */
  async #loadTag(store) {
    const least = Math.max(0, ...this.#tagged);
    const loaded = await store.loadAll('best');
    const id = this.#checkWhole(loaded);
    this.counts.tagsLoaded += Number(id > 0);
    assert(id === 0 || this.#mayBeTagged.has(id), 'A tag gave a save that had none');
    if (this.#damage?.key.startsWith('manifests/')) return;
    assert(id >= least, `Save ${least} was confirmed with the tag, which gave ${id}`);
  }

  #checkWhole(loaded): number {
    const id = loaded?.states[0].id ?? 0;
    loaded?.states.forEach((state, rank) => {
      const isSaved = isDeepStrictEqual(state, this.#saved.get(`${id} ${rank}`));
      assert(isSaved && state.step === loaded.step, 'A load gave a mixed state');
    });
    return id;
  }

  async #load(store, step?) {
    const confirmed = [...this.#confirmed].sort((a, b) => b - a);
    const loaded = await store.loadAll(step);
    this.counts.loaded++;
    const id = this.#checkWhole(loaded);
    if (step === undefined) {
      const least = this.#leastToLoad(confirmed);
      assert(id >= least, `Save ${confirmed[0]} was confirmed, but a load gave ${id}`);
    }
    return loaded;
  }

  /** A save that is confirmed after a later writer has resumed without it is lost too. */
  #checkHandovers() {
    for (const [generation, id] of this.#resumed) {
      const earlier = [...this.#confirmed].filter((save) => generationOf(save) < generation);
      const least = this.#leastToLoad(earlier.sort((a, b) => b - a));
      assert(id >= least, `Save ${least} was confirmed, but a later writer resumed from ${id}`);
    }
  }

  /** The newest confirmed save, unless the damage can have cost that one. */
  #leastToLoad([newest = 0, previous = 0]) {
    if (!this.#damage || newest === 0) return newest;
    const [folder, generation] = this.#damage.key.split('/');
    if (folder === 'parts' && Number(generation) >= generationOf(newest)) return 1;
    if (folder === 'manifests' && this.#damage.begun.has(`${newest} 0`)) return previous || 1;
    return newest;
  }

  #damageOneFile() {
    const { files, below } = this.world;
    const folder = ['parts/', 'parts/', 'manifests/', ''][below(4)];
    const keys = [...files.keys()].filter((key) => key.startsWith(folder));
    if (keys.length === 0) return;
    const key = keys[below(keys.length)];
    const bytes = files.get(key);
    const how = below(key.startsWith('parts/') ? 3 : 2);
    if (how === 0) bytes[below(bytes.length)] ^= 1 << below(8);
    else if (how === 1) files.set(key, bytes.slice(0, below(bytes.length)));
    else files.delete(key);
    this.#damage = { key, begun: new Set(this.#saved.keys()) };
    this.counts.damaged++;
  }

  /** Makes work resolve to whether it succeeded, unless it fails as it never should. */
  #forgiving(work) {
    return async (...values) => {
      try {
        await work(...values);
        return true;
      } catch (error) {
        if (error.code === 'FENCED') this.counts.fenced++;
        // Another writer may drop a step, and ranks that lose touch may disagree on the next.
        if (EXPECTED.includes(error.code) || error.code === 'WRONG_STEP') return false;
        if (error.code === 'DAMAGED_CHECKPOINT' && this.#damage) return false;
        throw error;
      }
    };
  }
}
