import { checkArgument, integer } from '../../options.js';
import { TrackedList } from '../../state/snapshots.js';
import { shareOf } from '../indexed.js';
import { END } from '../plan.js';
import { draw } from '../random.js';
import { isRevived } from '../revive.js';
import { copierFor } from './copier.js';
import { endedIn, type Stage } from './stage.js';
import { after, AGAIN, stepping, type Step } from './step.js';

interface State<Row> {
  input: unknown;
  /** The input has ended, and the buffer is running out. */
  draining: boolean;
  drawn: number;
  buffer: readonly Row[];
}

const copy = copierFor('shuffle');

/** Each row is drawn from among those in the buffer and the one just read. */
export function shuffle<Row>(rows: number): Stage<Row, Row, State<Row>> {
  checkArgument('shuffle', 'its number of rows', rows, integer(1));
  return {
    name: `shuffle(${rows})`,
    fresh: true,
    async open(plan, pass, state, key) {
      const size = shareOf(rows, pass.partition, pass.partitions);
      const buffer = new TrackedList(state?.buffer.slice());
      const { items } = buffer;
      let draining = state?.draining ? !isRevived(plan, pass, state.input) : false;
      let drawn = state?.drawn ?? 0;
      const input = draining ? endedIn(state?.input) : await plan.open(pass, state?.input);

      function exchange(row: Row): Row {
        const slot = Math.floor(draw(key, drawn++) * (items.length + 1));
        if (slot === items.length) return row;
        const chosen = items[slot];
        buffer.set(slot, row);
        return chosen;
      }
      function drain(): Row | typeof END {
        draining = true;
        return items.length > 0 ? exchange(buffer.pop()) : END;
      }
      function admit(row: Row | typeof END): Step<Row> {
        if (row === END) return drain();
        const own = plan.fresh ? row : copy(row);
        if (items.length + 1 >= size) return exchange(own);
        buffer.set(items.length, own);
        return AGAIN;
      }
      return {
        next: stepping<Row>(() => (draining ? drain() : after(input.next(), admit))),
        state: (): State<Row> => ({
          input: draining && !plan.revives ? null : input.state(),
          draining,
          drawn,
          buffer: items,
        }),
        close: () => input.close(),
      };
    },
  };
}
