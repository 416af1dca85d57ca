import { checkArgument, integer } from '../../options.js';
import { shareOf } from '../indexed.js';
import { END } from '../plan.js';
import type { Stage } from './stage.js';
import { after } from './step.js';

interface State {
  input: unknown;
  taken: number;
}

export function take<Row>(rows: number): Stage<Row, Row, State> {
  checkArgument('take', 'its number of rows', rows, integer(0));
  return {
    name: `take(${rows})`,
    endless: false,
    async open(plan, pass, state) {
      const share = shareOf(rows, pass.partition, pass.partitions);
      const input = await plan.open({ ...pass, watch: undefined }, state?.input);
      let taken = state?.taken ?? 0;
      function count(row: Row | typeof END): Row | typeof END {
        if (row !== END) taken++;
        return row;
      }
      return {
        next: () => (taken >= share ? END : after(input.next(), count)),
        state: (): State => ({ input: input.state(), taken }),
        close: () => input.close(),
      };
    },
  };
}
