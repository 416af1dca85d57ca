import { describe, DogearError, warn } from '../../errors.js';
import { A_FUNCTION, checkArgument } from '../../options.js';
import { TrackedList } from '../../state/snapshots.js';
import { weigh } from '../../state/values.js';
import { END, type Awaitable } from '../plan.js';
import { randomFor } from '../random.js';
import { collect, isMany, type Many } from './collect.js';
import { copierFor } from './copier.js';
import { EmptyLoopGuard } from './empty-loop-guard.js';
import type { RowFunction } from './map.js';
import type { Stage } from './stage.js';
import { after, AGAIN, stepping, type Step } from './step.js';

interface State<Out> {
  input: unknown;
  /** How many rows have been expanded. */
  place: number;
  /** What the last of them has yet to give, last first. */
  rest: readonly Out[];
}

/** A result of more bytes than this gets a warning. */
const LARGE_BYTES = 16 * 2 ** 20;

const copy = copierFor('flatMap');

export function flatMap<In, Out>(fn: RowFunction<In, Many<Out>>): Stage<In, Out, State<Out>> {
  checkArgument('flatMap', 'its argument', fn, A_FUNCTION);
  let warned = false;
  return {
    name: 'flatMap',
    fresh: true,
    async open(plan, pass, state, key) {
      const rest = new TrackedList(state?.rest.slice());
      const input = await plan.open(pass, state?.input);
      let place = state?.place ?? 0;
      const guard = new EmptyLoopGuard('flatMap', plan, input);
      function hold(rows: Out[]): Step<Out> {
        guard.note(rows.length > 0);
        if (!warned && rows.length > 1 && weigh(rows, LARGE_BYTES) > LARGE_BYTES) {
          warned = true;
          warnOfSize(rows);
        }
        rest.restack(rows);
        return AGAIN;
      }
      function expand(row: In | typeof END): Step<Out> {
        return row === END
          ? END
          : after(after(fn(row, randomFor(key, place++)), collectRows), hold);
      }
      return {
        next: stepping<Out>(() =>
          rest.items.length > 0 ? rest.pop() : after(input.next(), expand),
        ),
        state: (): State<Out> => ({ input: input.state(), place, rest: rest.items }),
        close: () => input.close(),
      };
    },
  };
}

function collectRows<Row>(many: Many<Row>): Awaitable<Row[]> {
  if (isMany(many)) return collect(many, copy);
  const problem = `flatMap's function must return an array or iterable; found ${describe(many)}.`;
  throw new DogearError('INVALID_DATASET', `${problem} Return [row] for one row, and [] for none.`);
}

function warnOfSize(rows: unknown[]): void {
  const problem =
    `flatMap made ${rows.length} rows of about ${Math.round(weigh(rows) / 2 ** 20)} MiB from one ` +
    'row. It holds them in memory and in each state until they are handed on.';
  warn('LARGE_FLAT_MAP', `${problem} To read shards, use sharded(), whose state is a position.`);
}
