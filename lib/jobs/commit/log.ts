/**
 * An unordered job's write-ahead log, which keeps results safe between commits. Each record holds
 * the rows that a rank has finished since the one before, and how its bookmark has changed with them.
 */
import pMap from 'p-map';
import { writeRecord } from '../../storage/record.js';
import type { Storage } from '../../storage/index.js';
import type { WorkContext } from '../calls/completion.js';
import { encodeExactly } from '../exact.js';
import type { Batch, Outcome, Reading } from '../input/batch.js';
import { pad, persist, stagingFolder } from '../places.js';
import type { Bookmark } from './job-state.js';
import { changesBetween, type LoaderChanges } from './loader-changes.js';
import type { Finished } from './staging.js';

/** How long a result waits for others to share its record. An object store bills each request. */
const GATHER_MS = { disk: 40, remote: 1000 };
/** So many unwritten bytes hold the calls up. */
const MOST_BYTES = 16 * 2 ** 20;

export interface LogRecord {
  /** With the results as `ResultFormat.toLog` gives them. */
  finished: (Omit<Finished, 'results'> & { results: Uint8Array[] })[];
  loader: LoaderChanges | null;
  /** The rows that have become open in the bookmark, and the numbers of those that no longer are. */
  opened: Map<number, Uint8Array>;
  closed: number[];
}

export function logFolder(generation: number, rank: number): string {
  return `${stagingFolder(generation)}log/${pad(rank)}/`;
}

/** Writes one rank's log, and stages what it logs. */
export class Log {
  /** As of the last record. */
  readonly #bookmark: Bookmark;
  #reading: Reading;
  /** What the next record will hold. Most rows of a fast job are finished before it is made. */
  #finished: LogRecord['finished'] = [];
  readonly #opened = new Map<number, unknown>();
  #closed: number[] = [];
  #hasNews = false;
  #openRows = 0;
  #unwrittenBytes = 0;
  #gatheredBytes = 0;
  #timer: NodeJS.Timeout | undefined;
  #writing = Promise.resolve();
  #deleted = 0;

  constructor(
    readonly storage: Storage,
    readonly folder: string,
    start: Bookmark,
    readonly context: Pick<WorkContext, 'staging' | 'share' | 'halt'>,
  ) {
    this.#bookmark = { ...start, open: new Map(start.open) };
    this.#reading = { loader: start.loader, skipped: 0, remaining: NaN };
  }

  get isBehind(): boolean {
    return this.#unwrittenBytes + this.#gatheredBytes >= MOST_BYTES;
  }

  /** The loader has moved on, so its rows are open until they are finished. */
  read({ rows, first }: Batch, reading: Reading): void {
    this.#reading = reading;
    this.#openRows += rows.length;
    this.context.staging.count(reading, this.#openRows);
    if (first !== undefined && !this.#bookmark.open.has(first)) {
      for (let i = 0; i < rows.length; i++) this.#opened.set(first + i, rows[i]);
    }
    // Pages that may not come again are logged before their rows are done, if there is time.
    if (reading.loader) this.#schedule();
  }

  /** `logged` is the outcome's one piece of results, if it has any. */
  finish(outcome: Outcome, logged: Uint8Array | undefined): void {
    const { staging } = this.context;
    const { rows, first } = outcome.batch;
    const finished = staging.addOutcome(outcome);
    staging.count(this.#reading, (this.#openRows -= rows.length));
    for (let i = 0; first !== undefined && i < rows.length; i++) {
      if (!this.#opened.delete(first + i)) this.#closed.push(first + i);
    }
    this.#gather(finished, logged);
    this.#schedule();
  }

  /** Ends a record, so that the log goes on from just this bookmark. */
  bookmark(): Bookmark {
    this.#seal();
    return { ...this.#bookmark, open: new Map(this.#bookmark.open) };
  }

  /** Resolves once all is written, or has failed and halted the job. */
  flush(): Promise<void> {
    this.#seal();
    return this.#writing;
  }

  /** Deletes the records that a checkpoint includes. */
  async discardUpTo({ logged }: Bookmark): Promise<void> {
    await this.#writing;
    const keys = Array.from(
      { length: logged - this.#deleted },
      () => this.folder + pad(this.#deleted++),
    );
    await pMap(keys, (key) => persist(() => this.storage.delete(key)), { concurrency: 8 });
  }

  /** Joins plain successes, so that a record has few entries however many rows it has. */
  #gather(finished: Finished, logged: Uint8Array | undefined): void {
    const { passed, failed, records, ids, versions, lines } = finished;
    const results = logged?.length ? [logged] : [];
    this.#gatheredBytes += logged?.length ?? 0;
    const last = this.#finished.at(-1);
    if (!last || last.records || last.lines || records || lines) {
      this.#finished.push({
        passed,
        failed,
        results,
        records,
        ids: ids?.slice(),
        versions: versions?.slice(),
        lines,
      });
      return;
    }
    last.passed += passed;
    last.results.push(...results);
    for (const id of ids ?? []) last.ids?.push(id);
    for (const version of versions ?? []) last.versions?.push(version);
  }

  #schedule(): void {
    if (this.#hasNews) return;
    this.#hasNews = true;
    const ms = GATHER_MS[this.storage.url.startsWith('s3:') ? 'remote' : 'disk'];
    // While a slow write lasts, what comes meanwhile joins one record.
    this.#timer = setTimeout(() => void this.#writing.then(() => this.#seal()), ms);
  }

  #seal(): void {
    if (!this.#hasNews) return;
    this.#hasNews = false;
    clearTimeout(this.#timer);
    const key = this.folder + pad(this.#bookmark.logged++);
    const record = this.#takeRecord();
    const bytes = writeRecord(key, (writer) => writer.value(record, 0));
    const { share, halt } = this.context;
    this.#unwrittenBytes += bytes.length;
    this.#writing = this.#writing
      .then(() => share.during(persist(() => this.storage.put(key, bytes))))
      .catch(halt.fail)
      .then(() => void (this.#unwrittenBytes -= bytes.length));
  }

  /** Moves the bookmark up to the present, and gives what that took. */
  #takeRecord(): LogRecord {
    const bookmark = this.#bookmark;
    const { loader } = this.#reading;
    const record: LogRecord = {
      finished: this.#finished,
      loader: loader && loader !== bookmark.loader ? changesBetween(bookmark.loader, loader) : null,
      opened: new Map(Array.from(this.#opened, ([number, row]) => [number, encodeExactly(row)])),
      closed: this.#closed,
    };
    bookmark.loader = loader;
    followRows(bookmark.open, record);
    this.#opened.clear();
    [this.#finished, this.#closed, this.#gatheredBytes] = [[], [], 0];
    return record;
  }
}

export function followRows(open: Bookmark['open'], { opened, closed }: LogRecord): void {
  for (const number of closed) open.delete(number);
  for (const [number, row] of opened) open.set(number, row);
}
