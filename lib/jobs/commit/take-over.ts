/** What rank 0 does with the logs that a killed run has left. */
import { pMapIterable } from 'p-map';
import { findRecord } from '../../storage/record.js';
import { DogearError, quoteWhole, warn } from '../../errors.js';
import type { Team } from '../../ranks/team.js';
import { IdSet } from '../ledger/id-set.js';
import { isAlike, type Id } from '../ledger/id.js';
import { readCommitted } from '../ledger/job-ledger.js';
import type { JobSettings } from '../settings.js';
import { asFolder, pad, persist } from '../places.js';
import type { ResultFormat } from '../sinks/output.js';
import { adopt, advance, type JobState, type Saved, type StoredBookmark } from './job-state.js';
import { applyLoaderChanges, type LoaderChanges } from './loader-changes.js';
import { followRows, logFolder, type LogRecord } from './log.js';
import { checkBudget } from './planner.js';
import type { Publisher } from './publisher.js';
import { Staging, type Finished } from './staging.js';

/**
 * Stages the results in the logs of all earlier ranks, and moves their bookmarks up to match. Nothing
 * counts until that is saved, and the checkpoint that does so no longer names those logs: so they are
 * taken over once, and records that a fenced process adds later are never read.
 */
export class TakeOver {
  readonly #ids = new IdSet();
  #committed: { has(id: Id): boolean } | undefined;
  /** It is made for the first finished row, before which the job may still change in any way. */
  #staging: Staging | undefined;
  #job: JobState;

  constructor(
    readonly saved: Saved,
    readonly settings: JobSettings,
    readonly publisher: Publisher,
    readonly team: Team,
  ) {
    this.#job = saved.job;
  }

  async run(): Promise<Saved> {
    const bookmarks = [];
    for (const [rank, bookmark] of this.saved.bookmarks.entries()) {
      bookmarks.push(await this.#follow(logFolder(this.#job.log as number, rank), bookmark));
    }
    if (!this.#staging) return { job: this.#job, bookmarks };
    const cut = await this.#staging.cut();
    const job = advance(this.#job, this.#job, cut.tally, cut.retried);
    job.columns ??= this.#staging.options.format.columns ?? null;
    checkBudget(job, this.#job, this.settings);
    this.publisher.name(job, cut.files);
    return { job, bookmarks };
  }

  async #follow(folder: string, bookmark: StoredBookmark): Promise<StoredBookmark> {
    const { checkpoint } = this.publisher.places;
    const listed = await persist(() => checkpoint.list(folder));
    const keys = listed.filter((key) => key >= folder + pad(bookmark.logged));
    const fetch = async (key: string): Promise<[string, LogRecord | undefined]> => [
      key,
      await persist(() => findRecord<LogRecord>(checkpoint, key)),
    ];
    const open = new Map(bookmark.open);
    const series: LoaderChanges[] = [];
    let next = bookmark.logged;
    for await (const [key, record] of pMapIterable(keys, fetch, { concurrency: 4 })) {
      // By position, a record rests on all before it. Ids need no other to say which rows are meant.
      const isInLine = this.#job.idColumn !== null || key === folder + pad(next++);
      if (record && isInLine && (await this.#stage(record))) {
        followRows(open, record);
        if (record.loader) series.push(record.loader);
        continue;
      }
      const problem = `The log cannot be followed at ${quoteWhole(asFolder(checkpoint.url) + key)}.`;
      warn('LOG_DAMAGED', `${problem} Some finished rows are processed again.`);
      if (this.#job.idColumn === null) break;
    }
    const loader = bookmark.loader && applyLoaderChanges(bookmark.loader, series);
    return { loader, open, logged: 0 };
  }

  /** All of a record or none. Ranks may have logged what no commit would have let through. */
  async #stage({ finished }: LogRecord): Promise<boolean> {
    if (finished.length === 0) return true;
    const staging = (this.#staging ??= this.#begin());
    const ids = finished.flatMap((each) => each.ids ?? each.versions?.map(({ id }) => id) ?? []);
    const known = this.#ids;
    if (ids.some((id) => known.has(id) || !isAlike(id, known.sample ?? id))) return false;
    if (await this.#repeatsCommitted(finished)) return false;
    const decoded = decode(finished, staging.options.format);
    if (!decoded) return false;
    for (const id of ids) known.add(id);
    for (const each of decoded) staging.add(each);
    await staging.settle();
    return true;
  }

  /** Whether a rank has logged a row as new whose id another rank had committed. */
  async #repeatsCommitted(finished: LogRecord['finished']): Promise<boolean> {
    if (this.saved.bookmarks.length === 1) return false;
    const fresh = finished.flatMap(
      ({ ids, versions = [] }) => ids ?? versions.flatMap(({ id, isStale }) => (isStale ? [] : id)),
    );
    if (fresh.length === 0) return false;
    const committed = (this.#committed ??= await readCommitted(this.publisher.places, this.#job));
    return fresh.some((id) => committed.has(id));
  }

  #begin(): Staging {
    const { settings, publisher, team } = this;
    this.#job = adopt(this.#job, settings);
    return new Staging(publisher.places.checkpoint, {
      prefix: `${team.folder}logged-`,
      format: publisher.output.formatFor(this.#job, team),
      settings,
    });
  }
}

function decode(finished: LogRecord['finished'], format: ResultFormat): Finished[] | undefined {
  try {
    return finished.map((each) => ({
      ...each,
      results: each.results.map((bytes) => format.fromLog(bytes)),
    }));
  } catch (error) {
    if (error instanceof DogearError && error.code === 'INVALID_RESULT') return undefined;
    throw error;
  }
}
