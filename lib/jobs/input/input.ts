import { DogearError } from '../../errors.js';
import type { DataLoader } from '../../loader/index.js';
import { decodeExactly } from '../exact.js';
import { IdSet } from '../ledger/id-set.js';
import { duplicateId, idOf, type Id } from '../ledger/id.js';
import type { Settings } from '../options.js';
import { slice, type Batch, type Line, type Reading } from './batch.js';
import { lengthOf } from './open.js';

/** What earlier runs have left, for a job that resumes by position. */
export interface PastByPosition {
  /** The rows that were read and not finished, encoded. */
  open: Iterable<Uint8Array>;
  /** The rows to try again. */
  failed: AsyncIterable<{ row: unknown; line: Line }> | [];
}

/** The same, for a job that resumes by ids. */
export interface PastByIds {
  finished: IdSet;
  /** The rows to try again. */
  failed: Map<Id, Line>;
  /** Hears of the rows that the ledger has. */
  onKnown(ids: Id[], rows: unknown[]): void;
}

/** A rank's rows that are still to do, in batches. */
export class Input {
  /** How many rows all ranks have, once that is known. */
  total: number | undefined;
  /** The file whose rows, given earlier, have turned out to be unreliable. */
  suspectFile: string | null = null;

  constructor(
    readonly settings: Settings,
    /** An idle rank has none. */
    readonly loader: DataLoader | undefined,
  ) {
    this.total = settings.total;
  }

  /** Where it stands after the last batch. */
  reading(): Reading {
    const { loader } = this;
    return {
      loader: loader && !this.settings.idColumn ? loader.snapshot() : null,
      skipped: loader?.skipped ?? 0,
      remaining: loader?.epoch === 0 ? loader.remaining : 0,
    };
  }

  /** The open rows come first and are numbered from 0, as the bookmark numbers them. */
  async *byPosition({ open, failed }: PastByPosition): AsyncGenerator<Batch> {
    const { batchSize } = this.settings;
    await this.#open();
    const carried: Batch = { rows: Array.from(open, decodeExactly), first: 0 };
    let first = carried.rows.length;
    for (let at = 0; at < first; at += batchSize) yield slice(carried, at, at + batchSize);

    let again = { rows: [] as unknown[], lines: [] as Line[] };
    for await (const { row, line } of failed) {
      again.lines.push(line);
      if (again.rows.push(row) < batchSize) continue;
      yield again;
      again = { rows: [], lines: [] };
    }
    if (again.rows.length > 0) yield again;

    for await (const rows of this.#read()) {
      yield { rows, first };
      first += rows.length;
    }
  }

  /** Leaves out the rows that the ledger has, and makes full batches of the others. */
  async *byIds(idColumn: string, readPast: () => Promise<PastByIds>): AsyncGenerator<Batch> {
    if (!(await this.#open())) return;
    const { batchSize } = this.settings;
    const { finished, failed, onKnown } = await readPast();
    const seen = new IdSet();
    let fresh = { rows: [] as unknown[], ids: [] as Id[] };
    let again = { rows: [] as unknown[], lines: [] as Line[] };
    for await (const rows of this.#read()) {
      const [knownIds, knownRows]: [Id[], unknown[]] = [[], []];
      for (const row of rows) {
        const id = idOf(row, idColumn, finished.sample ?? seen.sample);
        if (!seen.add(id)) throw duplicateId(id, idColumn);
        if (!finished.has(id)) {
          fresh.ids.push(id);
          if (fresh.rows.push(row) < batchSize) continue;
          yield fresh;
          fresh = { rows: [], ids: [] };
          continue;
        }
        knownIds.push(id);
        knownRows.push(row);
        const line = failed.get(id);
        if (!line) continue;
        again.lines.push(line);
        if (again.rows.push(row) < batchSize) continue;
        yield again;
        again = { rows: [], lines: [] };
      }
      onKnown(knownIds, knownRows);
    }
    yield* [again, fresh].filter(({ rows }) => rows.length > 0);
  }

  /** Returns whether the loader has rows left. It refuses other data than the job began with. */
  async #open(): Promise<boolean> {
    const { loader } = this;
    if (loader?.epoch !== 0) return false;
    await loader.open();
    if (loader.length !== undefined) this.total ??= lengthOf(loader.stateDict());
    return true;
  }

  async *#read(): AsyncGenerator<unknown[]> {
    if (this.loader?.epoch !== 0) return;
    try {
      yield* this.loader;
    } catch (error) {
      const file = error instanceof DogearError && Reflect.get(error, 'suspectFile');
      if (typeof file === 'string') this.suspectFile = file;
      throw error;
    }
  }
}
