import { END, type Awaitable, type Cursor } from '../plan.js';
import { ENDED, keyOf, type Stage } from './stage.js';
import { after, AGAIN, stepping, type Step } from './step.js';

interface State {
  input: unknown;
  round: number;
  /** This round has not given a row yet. */
  empty: boolean;
}

export function repeat<Row>(): Stage<Row, Row, State> {
  return {
    name: 'repeat',
    endless: true,
    rounds: ({ round }) => [round],
    async open(plan, pass, state) {
      let round = state?.round ?? 0;
      let empty = state?.empty ?? true;
      const openRound = (from: unknown): Awaitable<Cursor<Row>> =>
        plan.open({ ...pass, key: keyOf(pass, 'round', round), watch: undefined }, from);
      let input = await openRound(state?.input);

      async function restart(): Promise<typeof AGAIN> {
        const spent = input;
        input = ENDED; // Should the next round fail to open, there is nothing to close.
        await spent.close();
        round++;
        empty = true;
        input = await openRound(undefined);
        return AGAIN;
      }
      function handOn(row: Row | typeof END): Step<Row> {
        if (row === END) return empty ? END : restart();
        empty = false;
        return row;
      }
      return {
        next: stepping<Row>(() => after(input.next(), handOn)),
        state: (): State => ({ input: input.state(), round, empty }),
        close: () => input.close(),
      };
    },
  };
}
