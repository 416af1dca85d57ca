import type { DogearError } from '../../errors.js';
import { Tracker } from '../../state/snapshots.js';
import { Pace } from '../pace.js';
import { END, isThenable, type Awaitable, type Cursor, type Pass, type Plan } from '../plan.js';

/** A cursor that keeps its input's error for later, and may be asked for rows after `END`. */
interface ReadAhead<Row> extends Cursor<Row> {
  /** Ends as the input did, which may be by an error. */
  finish(): typeof END;
}

/** Keeps the mirror to a twentieth of the time. Where rows are slow, it follows each one. */
const REST_PER_DELTA = 19;

/**
 * Opens an input for a stage that still has earlier rows to give when the input fails. A cursor
 * that has thrown has no state, so a mirror follows it from a short way behind. After an error the
 * rows since are read again, which gives the state from which a resume tries the failed read.
 */
export async function readAhead<Row>(
  plan: Plan<Row>,
  pass: Pass,
  state: unknown,
  copy: (row: Row) => Row,
): Promise<ReadAhead<Row>> {
  const mirror = new Tracker(undefined, { hashed: false });
  const pace = new Pace(REST_PER_DELTA);
  /** The rows that were read since the mirror's state, and whether all are certain to come again. */
  let behind = 0;
  let isCertain = true;
  /** Those of a read that fails are held back with it, or a resume would count them twice. */
  const skipped: DogearError[] = [];
  const reportSkipped = (): void => skipped.splice(0).forEach((error) => pass.skip(error));
  const uncertain = (): void => {
    isCertain = false;
    pass.uncertain();
  };
  const skip = (error: DogearError): void => void skipped.push(error);
  const input = await plan.open({ ...pass, skip, uncertain }, state);
  let second: Cursor<Row> | undefined;
  let hasEnded = false;
  let failure: { error: unknown; state: unknown } | undefined;

  function follow(): void {
    const started = performance.now();
    mirror.generateDelta(input.state(), null);
    [behind, isCertain] = [0, true];
    pace.restAfter(started);
  }
  function accept(row: Row | typeof END): Row | typeof END {
    const own = row === END || plan.fresh ? row : copy(row);
    hasEnded = row === END;
    behind++;
    if (skipped.length > 0) reportSkipped();
    return own;
  }
  async function fail(error: unknown): Promise<typeof END> {
    hasEnded = true;
    pass.uncertain();
    // If those rows fail too, no row may be given any more, since none would have a state.
    failure = { error, state: await stateBeforeFailure().catch(() => Promise.reject(error)) };
    return END;
  }
  async function stateBeforeFailure(): Promise<unknown> {
    if (behind === 0) return mirror.getState();
    const quiet = { ...pass, skip() {}, uncertain() {}, replaying: () => true, watch: undefined };
    second = await plan.open(quiet, mirror.getState());
    for (; behind > 0; behind--) if ((await second.next()) === END) throw END;
    return second.state();
  }

  return {
    next(): Awaitable<Row | typeof END> {
      // A resume tries the failed read again, and must not take what that gives for a replay.
      if (failure) pass.uncertain();
      if (hasEnded) return END;
      if (!isCertain || pace.isDue) follow();
      try {
        const row = input.next();
        return isThenable(row) ? Promise.resolve(row).then(accept).catch(fail) : accept(row);
      } catch (error) {
        return fail(error);
      }
    },
    finish() {
      reportSkipped();
      if (failure) throw failure.error;
      return END;
    },
    state: () => (failure ? failure.state : input.state()),
    async close() {
      try {
        await second?.close();
      } finally {
        await input.close();
      }
    },
  };
}
