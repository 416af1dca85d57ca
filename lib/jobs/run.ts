import { DogearError } from '../errors.js';
import type { DataLoader } from '../loader/index.js';
import { Bell } from './bell.js';
import { Cadence } from './commit/cadence.js';
import type { Committer } from './commit/committer.js';
import { Staging } from './commit/staging.js';
import type { Note, Verdict } from './commit/verdict.js';
import { chooseFormats } from './formats/choose.js';
import type { Id } from './ledger/id.js';
import { Meter } from './meter.js';
import type { Settings } from './options.js';
import { Caller } from './work/caller.js';
import { lengthOf } from './work/input.js';
import { allRows, newRows, type Batch } from './work/new-rows.js';
import { Prefix } from './work/prefix.js';
import { Pump } from './work/pump.js';
import { packWitness, unpackWitness } from './work/witness.js';

/** One rank's run of a job: the pump works on while this commits what it has finished. */
export class Run {
  readonly #bell = new Bell();
  readonly #pump: Pump;
  readonly #meter: Meter;
  #failure: { error: unknown } | undefined;

  constructor(
    readonly settings: Settings,
    readonly committer: Committer,
    readonly loader: DataLoader | undefined,
    /** Stops the reading and the retries. The batches in flight go on. */
    readonly halt: AbortController,
  ) {
    const { job, team, places } = committer;
    const { idColumn, rank } = settings;
    const formats = chooseFormats(committer);
    const staging = new Staging(places.checkpoint, `${team.folder}${rank}-`, formats, this.#bell);
    const bookmark = loader && !idColumn ? { loader: loader.stateDict(), rowsAfter: 0 } : null;
    const prefix = new Prefix(bookmark, loader?.skipped ?? 0, staging);
    const results = job.format ? formats.results : undefined;
    const caller = new Caller(settings, results, halt.signal, this.#bell);
    this.#meter = new Meter(settings, job, prefix.tally);
    this.#pump = new Pump(caller, prefix, {
      onProgress: () => this.#report(),
      onError: (error) => this.#fail(error),
    });
    this.#pump.triage.failedElsewhere = job.failed;
    this.#pump.triage.trial.witness = unpackWitness(job.witness);
    halt.signal.addEventListener('abort', () => this.#bell.ring());
  }

  recover(): Promise<void> {
    return this.committer.recover(this.#pump.prefix.bookmark);
  }

  /** Returns whether all ranks have finished. */
  async run(): Promise<boolean> {
    const { committer } = this;
    const { prefix } = this.#pump;
    const hasRows = this.loader?.epoch === 0;
    const pumping = this.#pump.run(this.loader, hasRows ? this.#batches(this.loader) : undefined);
    let ending = 'Failed';
    try {
      const { isFinished, fault } = await this.#commitToTheEnd();
      await committer.close(prefix.bookmark);
      if (this.#failure) throw this.#failure.error;
      if (fault) throw new DogearError(fault.code, fault.message);
      ending = isFinished ? 'Finished' : 'Stopped';
      return isFinished;
    } catch (error) {
      // What stopped the work may have made its last commit fail too.
      throw this.#failure ? this.#failure.error : error;
    } finally {
      this.halt.abort();
      await pumping;
      await prefix.staging.settle();
      this.#meter.close(ending, committer.job);
    }
  }

  async *#batches(loader: DataLoader): AsyncGenerator<Batch> {
    const { idColumn, batchSize, worldSize } = this.settings;
    await loader.open();
    if (loader.length !== undefined) this.#meter.total ??= lengthOf(loader.stateDict());
    if (!idColumn) return yield* allRows(loader);
    const finished = await this.committer.readIds(idColumn, this.halt.signal);
    const { tally, staging } = this.#pump.prefix;
    const onKnown = (ids: Id[]): void => {
      tally.known += ids.length;
      if (worldSize > 1) staging.add('known', staging.formats.known.encode(ids));
    };
    yield* newRows(loader, { finished, idColumn, batchSize, onKnown });
  }

  /** A rank that has ended keeps joining commits, until all have. */
  async #commitToTheEnd(): Promise<Verdict> {
    const { team } = this.committer;
    const pump = this.#pump;
    const { staging } = pump.prefix;
    const cadence = new Cadence(team, this.#bell);
    for (let allKnowOfHalt = false; ;) {
      await cadence.wait(() => pump.isIdle || staging.needsCommit);
      const hasStopped = pump.isIdle && this.halt.signal.aborted;
      if ((hasStopped && !allKnowOfHalt) || staging.needsCommit) await team.hurry();
      const verdict = await this.#commit();
      if (verdict.isIdle) return verdict;
      if (verdict.isHalted) this.halt.abort();
      allKnowOfHalt = verdict.isHalted;
    }
  }

  async #commit(): Promise<Verdict> {
    const pump = this.#pump;
    const { prefix, triage } = pump;
    const { committer } = this;
    // All of this is taken at one moment, between two batches.
    const own = {
      isIdle: pump.isIdle,
      isFinished: pump.isFinished,
      isHalted: this.halt.signal.aborted,
      fault: this.#failure ? committer.team.toFault(this.#failure.error) : null,
      tally: { ...prefix.tally },
      witness: packWitness(triage.trial.witness),
    };
    const { results } = prefix.staging.formats;
    const note = prefix.staging
      .cut()
      .then((files): Note => ({ ...own, files, columns: results.columns ?? null }));
    const verdict = await pump.makeWayFor(committer.commit(note, prefix.bookmark));
    triage.failedElsewhere = verdict.job.failed - own.tally.failed;
    triage.trial.witness ??= unpackWitness(verdict.job.witness);
    this.#meter.onCommit(verdict.tally, own.tally);
    this.#report();
    return verdict;
  }

  #report(): void {
    try {
      this.#meter.report();
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    const { signal } = this.halt;
    if (!signal.aborted || error !== signal.reason) this.#failure ??= { error };
    this.halt.abort();
  }
}
