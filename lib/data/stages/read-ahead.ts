import type { DogearError } from '../../errors.js';
import { IncrementalState } from '../../state/incremental-state.js';
import { END, type Cursor, type Pass, type Plan } from '../plan.js';

/** A cursor that does not throw, and that may be asked for rows and state after `END`. */
interface ReadAhead<Row> extends Cursor<Row> {
  /** Ends as the input did, which may be by an error. */
  finish(): typeof END;
}

/**
 * Opens an input for a stage that still has earlier rows to give when the input ends or fails. A
 * cursor has no state from then on, so a mirror follows it, and a resume tries the last read again.
 */
export async function readAhead<Row>(
  plan: Plan<Row>,
  pass: Pass,
  state: unknown,
  copy: (row: Row) => Row,
): Promise<ReadAhead<Row>> {
  // Those of the last read are held back with it, or a resume would count them twice.
  const skipped: DogearError[] = [];
  const reportSkipped = (): void => skipped.splice(0).forEach((error) => pass.skip(error));
  const input = await plan.open({ ...pass, skip: (error) => void skipped.push(error) }, state);
  const mirror = new IncrementalState<unknown>();
  let stop: { state: unknown; failure?: { error: unknown } } | undefined;

  async function read(): Promise<Row | typeof END> {
    const row = await input.next();
    return row === END || plan.fresh ? row : copy(row);
  }

  return {
    async next() {
      if (stop) return END;
      mirror.generateDelta(input.state());
      let failure;
      const row = await read().catch((error: unknown): typeof END => {
        failure = { error };
        return END;
      });
      if (row === END) stop = { state: mirror.getState(), failure };
      else reportSkipped();
      return row;
    },
    finish() {
      reportSkipped();
      if (stop?.failure) throw stop.failure.error;
      return END;
    },
    state: () => (stop ? stop.state : input.state()),
    close: () => input.close(),
  };
}
