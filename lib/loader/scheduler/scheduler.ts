import { shareOf } from '../../data/indexed.js';
import { END } from '../../data/plan.js';
import { DogearError } from '../../errors.js';
import { Snapshot } from '../../state/snapshots.js';
import { asStored, Fingerprints } from '../position/fingerprints.js';
import {
  hostedBy,
  VERSION,
  type LoaderState,
  type Position,
  type Quota,
} from '../position/loader-state.js';
import { Partition } from '../position/partition.js';
import type { Held, Replica } from '../position/replica.js';
import type { LoaderSettings } from '../settings.js';
import type { Warnings } from '../warnings.js';
import type { Pool } from '../workers/pool.js';
import { Batcher } from './batcher.js';
import { Supply } from './supply.js';

/** Leads a rank's partitions through batches and epochs, from one loaded state on. */
export class Scheduler {
  step: number;
  epoch = 0;
  /** The partitions of all ranks. */
  readonly count: number;
  readonly #partitions: Partition[];
  readonly #fingerprints: Fingerprints;
  readonly #supply: Supply;
  #quota: Quota | null;
  /** Has the partitions that are in this epoch. Those that are ahead wait. */
  #batcher: Batcher;

  constructor(
    readonly settings: LoaderSettings,
    readonly pool: Pool,
    readonly warnings: Warnings,
    state: LoaderState,
  ) {
    this.step = state.step;
    this.count = state.partitions;
    this.#quota = state.quota && { ...state.quota };
    this.#partitions = state.positions.map((position) => new Partition(position));
    this.#fingerprints = new Fingerprints(state.data);
    this.#supply = new Supply(settings, pool, warnings, this.#fingerprints, state);
    this.#batcher = this.#enterEpoch();
  }

  get skipped(): number {
    return this.#partitions.reduce((sum, { skipped }) => sum + skipped, 0);
  }

  get remaining(): number {
    return this.#batcher.partitions.reduce((sum, { remaining }) => sum + remaining, 0);
  }

  get length(): number | undefined {
    const { batchSize, dropLast, rank, worldSize } = this.settings;
    const rows = this.#rowsOf(dropLast ? worldSize - 1 : rank);
    return rows && (dropLast ? Math.floor : Math.ceil)(rows / batchSize);
  }

  /** The next batch, the end of the epoch, or else something to await before asking again. */
  next(): unknown[] | typeof END | Promise<void> {
    const awaited = this.#batcher.fill();
    if (awaited) return this.#waitFor(awaited);
    const rows = this.#batcher.take();
    const isOver = this.settings.dropLast ? !this.#allows(rows) : rows.length === 0;
    if (isOver) return this.#checkData() ?? this.#endEpoch();
    for (const partition of this.#batcher.partitions) partition.give(this.warnings.onSkip);
    this.step++;
    this.pool.forgiveRestarts();
    this.#supply.readAhead(this.#batcher.partitions);
    return rows;
  }

  /** Something to await before asking again, until the epoch's partitions are all open. */
  open(): Promise<void> | undefined {
    const awaited = this.#batcher.partitions.find(({ ended, feed }) => !ended && !feed?.opened);
    return awaited ? this.#waitFor(awaited) : this.#checkData();
  }

  /** Has the dataset's function called, if that may tell this epoch's length. It reads no row. */
  measure(): void {
    const known = this.#fingerprints.latest(this.epoch);
    if (known && (known.epoch === this.epoch || known.fingerprint.kind !== 'indexed')) return;
    this.#supply.open(this.#batcher.partitions);
  }

  stop(): void {
    for (const partition of this.#partitions) partition.stop();
  }

  state(): LoaderState {
    const state = this.#outline((replica) => replica.read());
    return { ...state, data: asStored(state.data) };
  }

  snapshot(): Snapshot<LoaderState> {
    return new Snapshot(this.#outline((replica) => replica.revision()));
  }

  #outline<State>(
    hold: (replica: Replica) => Held<State>,
  ): Omit<LoaderState, 'positions'> & { positions: Position<State>[] } {
    const { seed, shuffle, rank, worldSize } = this.settings;
    return {
      version: VERSION,
      seed,
      shuffle,
      partitions: this.count,
      rank,
      worldSize,
      step: this.step,
      data: this.#fingerprints.keepFrom(this.epoch),
      quota: this.#quota && { ...this.#quota },
      positions: this.#partitions.map((partition) => partition.position(hold)),
    };
  }

  /** A state from an epoch's last batch opens no partition, yet may be for other data. */
  #checkData(): Promise<void> | undefined {
    if (!this.#fingerprints.needsCheck(this.epoch)) return undefined;
    return this.#waitFor(this.#batcher.partitions[0]);
  }

  #waitFor(partition: Partition): Promise<void> {
    const fault = partition.feed?.fault;
    if (fault) {
      // The partition goes on from what the consumer has had, now or in the next loop.
      this.#batcher.undo();
      partition.stop();
      if (fault !== 'lost') throw fault.error;
    }
    return this.#supply.waitFor(partition, this.#batcher.partitions);
  }

  /** Whether `dropLast` lets the batch through. The last rank is the one with the fewest rows. */
  #allows(rows: unknown[]): boolean {
    if (rows.length < this.settings.batchSize) return false;
    const drawn = this.#batcher.partitions.reduce((sum, { drawn }) => sum + drawn, 0);
    return drawn <= (this.#quota?.rows ?? this.#rowsOf(this.settings.worldSize - 1) ?? Infinity);
  }

  #rowsOf(rank: number): number | undefined {
    const fingerprint = this.#fingerprints.latest(this.epoch)?.fingerprint;
    if (fingerprint?.kind !== 'indexed') return undefined;
    return hostedBy(rank, this.settings.worldSize, this.count).reduce(
      (sum, partition) => sum + shareOf(fingerprint.length, partition, this.count),
      0,
    );
  }

  #endEpoch(): typeof END {
    const fingerprint = this.#fingerprints.latest(this.epoch)?.fingerprint;
    if (fingerprint?.kind === 'pipeline' && fingerprint.endless) {
      this.#batcher.undo();
      const problem = `The pipeline repeats, but gives rank ${this.settings.rank} no more rows.`;
      const advice = 'Check that its filters pass rows and its packs fill, or use fewer ranks.';
      throw new DogearError('NO_ROWS', `${problem} ${advice}`);
    }
    for (const partition of this.#batcher.partitions) {
      partition.give(this.warnings.onSkip);
      partition.startNextEpoch();
    }
    this.#batcher = this.#enterEpoch();
    return END;
  }

  #enterEpoch(): Batcher {
    this.epoch = this.#partitions.reduce((lowest, { epoch }) => Math.min(lowest, epoch), Infinity);
    if (this.#quota?.epoch !== this.epoch) this.#quota = null;
    this.#fingerprints.keepFrom(this.epoch);
    const current = this.#partitions.filter(({ epoch }) => epoch === this.epoch);
    return new Batcher(current, this.settings.batchSize);
  }
}
