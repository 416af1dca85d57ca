import { isThenable } from '../../data/plan.js';
import { copyRow } from '../../data/row.js';
import { describe, DogearError } from '../../errors.js';
import { builtInKindOf, isObject } from '../../state/values.js';
import { retryAfterMs } from '../failures/errors.js';
import { isFlat, type RowChunk } from '../formats/format.js';
import type { Halt } from '../halt.js';
import type { CallContext } from '../options.js';
import type { JobSettings } from '../settings.js';
import type { ResultFormat } from '../sinks/output.js';
import { withTimeout } from '../timeout.js';
import type { Throttle } from './throttle.js';

const LONGEST_PAUSE_MS = 60_000;

/** How a call ended, once what it returned is encoded. */
export type Answer = { results: RowChunk } | { error: unknown };

/** The pause after so many failures. Calls that failed together should not all come back at once. */
export function backOffMs({ retryDelayMs }: JobSettings, failures: number): number {
  const doubled = retryDelayMs * 2 ** Math.min(failures - 1, 32);
  return Math.min(doubled, Math.max(retryDelayMs, LONGEST_PAUSE_MS)) * (1 + Math.random() / 4);
}

/** Calls `process` or `processRow`, always with fresh copies of the rows. */
export class Caller {
  constructor(
    readonly settings: JobSettings,
    readonly format: ResultFormat,
    readonly throttle: Throttle,
    readonly halt: Halt,
  ) {}

  /** One call, made at once. It fails as the call does, or when its time is up. */
  invoke(rows: unknown[], attempt: number): unknown {
    const { process, processRow, callTimeoutMs } = this.settings;
    const copies = rows.map(copyForCall);
    if (processRow) return limit(callTimeoutMs, attempt, (call) => processRow(copies[0], call));
    const processAll = process as (rows: unknown[], call?: CallContext) => unknown;
    if (callTimeoutMs === undefined) return processAll(copies);
    return limit(callTimeoutMs, attempt, (call) => processAll(copies, call));
  }

  /** What a call returned, as a list of results. It throws for one that is no list. */
  toResults(returned: unknown): unknown {
    if (!this.settings.processRow) return returned;
    if (returned === undefined) return [];
    if (!Array.isArray(returned)) return this.format.isStored ? [returned] : returned;
    // A vector or a list of labels would silently become one line for each of its items.
    const at = this.format.isStored ? returned.findIndex((item) => !isRecord(item)) : -1;
    if (at < 0) return returned;
    const problem = `An array from processRow is several results, which must be objects`;
    const advice = 'To give the array as one result, put it in an object, as in { id, vector }.';
    const message = `${problem}; found ${describe(returned[at])} at index ${at}. ${advice}`;
    throw new DogearError('INVALID_RESULT', message);
  }

  /** For an ordered job. Throws once the job halts, and for results that cannot be written. */
  async call(rows: unknown[], attempt = 1): Promise<Answer> {
    const { throttle } = this;
    const { signal } = this.halt;
    const turn = throttle.turn(throttle.tokensOf(rows));
    if (turn) await turn;
    signal.throwIfAborted();
    let returned: unknown;
    try {
      returned = await this.invoke(rows, attempt);
    } catch (error) {
      signal.throwIfAborted(); // The signal that stops the job may have ended the call too.
      return { error };
    }
    return { results: this.format.encode(returned) };
  }

  /**
   * Calls until a call succeeds or a row is at fault, with ever longer pauses, up to `retries`. A
   * wait that the service asks for spends none, while it ends within `stallTimeoutMs`.
   */
  async insist(rows: unknown[]): Promise<Answer & { calls: number }> {
    const { settings, throttle } = this;
    const deadline = performance.now() + settings.stallTimeoutMs;
    for (let calls = 1, failures = 0; ; calls++) {
      const answer = await this.call(rows, calls);
      if ('results' in answer || this.isRowError(answer.error)) return { ...answer, calls };
      const askedMs = retryAfterMs(answer.error);
      if (askedMs && performance.now() + askedMs < deadline) throttle.pause(askedMs);
      else if (++failures > settings.retries) return { ...answer, calls };
      else await throttle.sleep(backOffMs(settings, failures));
    }
  }

  /** Whether the user says so. */
  isRowError(error: unknown): boolean {
    return this.settings.isRowError?.(error) === true;
  }
}

/** The loader has checked the row, so a flat one needs only a spread, which is several times as fast. */
function copyForCall(row: unknown): unknown {
  if (isObject(row) && isFlat(row)) return { ...row };
  // The list of joints is not needed here, but it admits rows as deep as the loader does.
  return copyRow(row, undefined, 'row', []);
}

function isRecord(value: unknown): boolean {
  const kind = builtInKindOf(value);
  return kind === 'Object' || (kind === 'unsupported' && typeof value === 'object');
}

/** What comes after the time-out is dropped. A call that gives no promise needs no timer. */
function limit(
  ms: number | undefined,
  attempt: number,
  call: (context: CallContext) => unknown,
): unknown {
  const controller = new AbortController();
  const result = call({
    attempt,
    // A signal costs more than all the rest of a trivial call, so it is made on demand.
    get signal() {
      return controller.signal;
    },
  });
  if (!isThenable(result)) return result;
  return withTimeout(result, ms, () => {
    const message = `The call took longer than callTimeoutMs, which is ${ms}.`;
    const error = new DogearError('CALL_TIMED_OUT', message);
    controller.abort(error);
    return error;
  });
}
