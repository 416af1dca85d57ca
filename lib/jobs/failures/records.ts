/** The lines of `failed/`: how they are written, read again, and cleared of rows that have passed. */
import { isDeepStrictEqual } from 'node:util';
import { parseJson } from '../../data/files/formats/json/parse.js';
import { DogearError, quoteWhole, warn } from '../../errors.js';
import type { Storage } from '../../storage/index.js';
import type { JobState } from '../commit/job-state.js';
import { decodeExactly, encodeExactly } from '../exact.js';
import type { Failure, Line } from '../input/batch.js';
import { idOf, type Id } from '../ledger/id.js';
import { asFolder, failedKey, persist } from '../places.js';
import { summarize } from './errors.js';

interface FailureRecord {
  row: unknown;
  error: unknown;
  /** The row as CBOR in base64, if its JSON does not read back as the same value. */
  exact?: string;
}

/** The first release wrote a large id as its digits, with no exact copy. */
const BIG_IDS = { fromDigits: BigInt, nonFinite: false };

export function toRecord({ row, error }: Failure): FailureRecord {
  const exact = survivesJson(row) ? undefined : Buffer.from(encodeExactly(row)).toString('base64');
  return { row, error: summarize(error), exact };
}

function survivesJson(row: unknown): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(JSON.stringify(row)), row);
  } catch {
    return false; // It is `undefined`, or holds a bigint.
  }
}

/** The records of the rows that a job has set aside, as of one commit whose files are published. */
export class FailedRows {
  constructor(
    readonly storage: Storage,
    readonly job: JobState,
  ) {}

  /** One rank's share of the rows. */
  async *rows(rank: number, worldSize: number): AsyncGenerator<{ row: unknown; line: Line }> {
    let index = 0;
    for await (const [text, line] of this.#countedLines(rank === 0)) {
      if (index++ % worldSize !== rank) continue;
      yield { row: this.#read(line, () => rowIn(JSON.parse(text))), line };
    }
  }

  async ids(idColumn: string, shouldWarn: boolean): Promise<Map<Id, Line>> {
    const ids = new Map<Id, Line>();
    for await (const [text, line] of this.#countedLines(shouldWarn)) {
      const read = (): Id =>
        idOf(rowIn(parseJson(text, BIG_IDS) as FailureRecord), idColumn, undefined);
      ids.set(this.#read(line, read), line);
    }
    return ids;
  }

  /** Leaves out the lines whose rows have been tried again since, and files that were moved away. */
  async *lines(): AsyncGenerator<[text: string, line: Line]> {
    const { failedFrom, files, retried } = this.job;
    for (let file = failedFrom; file < files.failed; file++) {
      const bytes = await persist(() => this.storage.get(failedKey(file)));
      const gone = new Set(retried.get(file));
      for (const [line, text] of new TextDecoder().decode(bytes).split('\n').entries()) {
        if (text.trim() !== '' && !gone.has(line)) yield [text, [file, line]];
      }
    }
  }

  /** A line more than the job has written would publish a row twice. */
  async *#countedLines(shouldWarn: boolean): AsyncGenerator<[text: string, line: Line]> {
    const { failed } = this.job;
    let count = 0;
    for (const lines = this.lines(); !(await lines.next()).done;) count++;
    const url = quoteWhole(`${asFolder(this.storage.url)}failed/`);
    const problem = `The job has set ${failed} row(s) aside, and ${url} has ${count}.`;
    if (count > failed) throw new DogearError('OUTPUT_EXISTS', `${problem} Restore its files.`);
    if (count < failed && shouldWarn) warn('OUTPUT_MISSING', `${problem} Only those are retried.`);
    yield* this.lines();
  }

  #read<Value>([file, line]: Line, read: () => Value): Value {
    try {
      return read();
    } catch (cause) {
      const url = quoteWhole(asFolder(this.storage.url) + failedKey(file));
      const problem = `Expected the record of a failed row in line ${line + 1} of ${url}.`;
      const advice = 'Restore the file, or run the job without retryFailed.';
      throw new DogearError('BROKEN_ROW', `${problem} ${advice}`, { cause });
    }
  }
}

function rowIn(record: FailureRecord): unknown {
  if (record.exact !== undefined) return decodeExactly(Buffer.from(record.exact, 'base64'));
  if (!('row' in record)) throw new Error('It has no row.');
  return record.row;
}
