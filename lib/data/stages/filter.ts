import { A_FUNCTION, checkArgument } from '../../options.js';
import { END } from '../plan.js';
import { randomFor } from '../random.js';
import { EmptyLoopGuard } from './empty-loop-guard.js';
import type { RowFunction } from './map.js';
import type { Stage } from './stage.js';
import { after, AGAIN, stepping, type Step } from './step.js';

interface State {
  input: unknown;
  /** How many rows have been tested. */
  place: number;
}

export function filter<Row>(test: RowFunction<Row, unknown>): Stage<Row, Row, State> {
  checkArgument('filter', 'its argument', test, A_FUNCTION);
  return {
    name: 'filter',
    fresh: false, // The test may keep a row, or put anything into it.
    async open(plan, pass, state, key) {
      const input = await plan.open(pass, state?.input);
      let place = state?.place ?? 0;
      let candidate: Row;
      const guard = new EmptyLoopGuard('filter', plan, input);
      function decide(keeps: unknown): Step<Row> {
        guard.note(Boolean(keeps));
        return keeps ? candidate : AGAIN;
      }
      function examine(row: Row | typeof END): Step<Row> {
        if (row === END) return END;
        candidate = row;
        return after(test(row, randomFor(key, place++)), decide);
      }
      return {
        next: stepping<Row>(() => after(input.next(), examine)),
        state: (): State => ({ input: input.state(), place }),
        close: () => input.close(),
      };
    },
  };
}
