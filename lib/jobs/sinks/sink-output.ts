/** Output to a user's `Sink`. Each staged file is one call of `write`. */
import { randomUUID } from 'node:crypto';
import pRetry from 'p-retry';
import { copyRow } from '../../data/row.js';
import { DogearError, quote, warn } from '../../errors.js';
import { rideOut } from '../../storage/retry.js';
import type { NamedFile } from '../commit/job-state.js';
import { decodeSeries, encodePooled } from '../exact.js';
import { asList, type RowChunk } from '../formats/format.js';
import type { Id } from '../ledger/id.js';
import type { JobSettings } from '../settings.js';
import { withTimeout } from '../timeout.js';
import type { Output, ResultFormat, StagedCopy } from './output.js';
import type { Sink } from './sink.js';

const LONGEST_PAUSE_MS = 60_000;

/** The codes of a connection that is refused or broken, and of a PostgreSQL that stops or starts. */
const OUTAGE_CODE =
  /^(ECONN(REFUSED|RESET|ABORTED)|EPIPE|ETIMEDOUT|E(HOST|NET)UNREACH|EAI_AGAIN|UND_ERR_(SOCKET|CONNECT_TIMEOUT)|57P0[123])$/;

/** A file is a series of CBOR items: arrays of results, and objects with stale ids. */
type Item = unknown[] | { stale: Id[] };

const toPiece = (data: Uint8Array): RowChunk => ({ data, bytes: data.length });

const EXACT_RESULTS: ResultFormat = {
  isStored: true,
  hasSpare: true,
  commitBytes: 2 * 2 ** 20,
  encode(results) {
    const list = asList(results);
    try {
      return toPiece(list.length > 0 ? encodePooled(list) : new Uint8Array());
    } catch (error) {
      throw explain(list, error);
    }
  },
  encodeStale: (stale) => toPiece(encodePooled({ stale })),
  toFile: (pieces) => Buffer.concat(pieces as Uint8Array[]),
  toLog: (_, { data }) => data as Uint8Array,
  fromLog: toPiece,
};

export class SinkOutput implements Output {
  constructor(
    readonly sink: Sink<unknown>,
    readonly settings: JobSettings,
  ) {}

  formatFor(): ResultFormat {
    return EXACT_RESULTS;
  }

  nextKey(): string {
    return randomUUID();
  }

  urlOf(key: string): string {
    return `the sink's commit ${key}`;
  }

  /** The two staged copies are deleted only after a write, so if both are gone there was one. */
  async publish(
    { key }: NamedFile,
    copy: StagedCopy,
    checkFence: () => Promise<void>,
  ): Promise<boolean> {
    if (typeof copy === 'string') return copy === 'gone';
    const { retries, retryDelayMs, stallTimeoutMs, signal } = this.settings;
    let failure: { error: unknown } | undefined;
    const write = async (): Promise<void> => {
      // Anew each time, since a sink may change what it is given.
      const commit = { key, ...decodeCommit(copy) };
      try {
        await this.sink.write(commit);
      } catch (error) {
        failure = { error };
        throw sinkFailed(key, error);
      }
    };
    const attempt = async (): Promise<void> => {
      failure = undefined;
      await checkFence();
      // A late write sets no `failure`, and so is not retried: a sink gets one write at a time.
      await withTimeout(write(), stallTimeoutMs, () => sinkStalled(key, stallTimeoutMs));
    };
    const mayRetry = (): boolean => failure !== undefined && !signal?.aborted;
    const isOutage = (): boolean => mayRetry() && outageCodeOf(failure?.error) !== undefined;
    const onLongWait = (): void => {
      const problem = `The sink cannot be reached (${outageCodeOf(failure?.error)}).`;
      warn('SINK_RETRYING', `${problem} It is tried for a minute.`);
    };
    // A database takes longer to restart than the retries last, so an outage spends none of them.
    await pRetry(() => rideOut(attempt, isOutage, undefined, onLongWait), {
      retries,
      minTimeout: retryDelayMs,
      maxTimeout: Math.max(retryDelayMs, LONGEST_PAUSE_MS),
      shouldRetry: () => mayRetry() && !isOutage(),
    });
    return true;
  }
}

function decodeCommit(file: Uint8Array): { results: unknown[]; stale: Id[] } {
  const [results, stale]: [unknown[], Id[]] = [[], []];
  for (const item of decodeSeries(file) as Iterable<Item>) {
    if (Array.isArray(item)) for (const result of item) results.push(result);
    else for (const id of item.stale) stale.push(id);
  }
  return { results, stale };
}

/** `fetch` keeps the system's code in its error's cause. */
function outageCodeOf(error: unknown): string | undefined {
  const errors: NodeJS.ErrnoException[] = [Object(error), Object(Object(error).cause)];
  return errors.find(isOutageError)?.code;
}

/** A server that stops deletes its Unix socket, so a connection finds no file and is not refused. */
function isOutageError({ code, syscall }: NodeJS.ErrnoException): boolean {
  return OUTAGE_CODE.test(String(code)) || (code === 'ENOENT' && syscall === 'connect');
}

/** Other ranks hear this through the storage, so it quotes no message, which might hold a password. */
function sinkFailed(key: string, cause: unknown): DogearError {
  const { code } = Object(cause) as { code?: unknown };
  const how = typeof code === 'string' ? `, with the code ${quote(code)}` : '';
  const problem = `The sink failed to write the commit ${key}${how}. Its error is the cause of this one.`;
  const advice =
    'Nothing is lost: the next run offers that commit first. If the sink refuses a result, change the sink to take or skip it.';
  return new DogearError('SINK_FAILED', `${problem} ${advice}`, { cause });
}

function sinkStalled(key: string, ms: number): DogearError {
  const problem = `The sink has not written the commit ${key} within stallTimeoutMs, which is ${ms}.`;
  const advice =
    'Nothing is lost: the next run offers that commit first. Look for a lock or a dead connection, or raise stallTimeoutMs.';
  return new DogearError('SINK_FAILED', `${problem} ${advice}`);
}

/** The copy of a row refuses the same values as the encoding, and can say where they are. */
function explain(results: unknown[], cause: unknown): DogearError {
  let reason = cause as DogearError;
  try {
    copyRow(results, undefined, 'results');
  } catch (error) {
    reason = error as DogearError;
  }
  const message = `A result cannot be kept for the sink. ${reason.message}`;
  return new DogearError('INVALID_RESULT', message, { path: reason.path, cause });
}
