import { describe, DogearError } from '../../errors.js';
import { A_FUNCTION, checkArgument } from '../../options.js';
import { Journal } from '../../state/journal.js';
import { isObject } from '../../state/kind.js';
import { END, type Awaitable } from '../plan.js';
import { randomFor } from '../random.js';
import { copierFor } from './copier.js';
import { Drought } from './drought.js';
import type { RowFunction } from './map.js';
import type { Stage } from './stage.js';
import { after, AGAIN, stepping, type Step } from './step.js';

/** Any finite iterable but a string. */
export type Many<Row> = (Iterable<Row> | AsyncIterable<Row>) & object;

interface State<Out> {
  input: unknown;
  /** How many rows have been expanded. */
  place: number;
  /** What the last of them has yet to give, last first. */
  rest: readonly Out[];
}

const copy = copierFor('flatMap');

export function flatMap<In, Out>(fn: RowFunction<In, Many<Out>>): Stage<In, Out, State<Out>> {
  checkArgument('flatMap', 'its argument', fn, A_FUNCTION);
  return {
    name: 'flatMap',
    fresh: true,
    async open(plan, pass, state, key) {
      const rest = new Journal(state?.rest.slice());
      const input = await plan.open(pass, state?.input);
      let place = state?.place ?? 0;
      const drought = new Drought('flatMap', plan, input);
      function hold(rows: Out[]): Step<Out> {
        drought.note(rows.length > 0);
        rest.restack(rows);
        return AGAIN;
      }
      function expand(row: In | typeof END): Step<Out> {
        return row === END ? END : after(after(fn(row, randomFor(key, place++)), collect), hold);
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

/** Each row is copied as it comes, since a generator may yield one object again and again. */
function collect<Row>(many: Many<Row>): Awaitable<Row[]> {
  if (isObject(many) && Symbol.iterator in many) {
    const rows = [];
    for (const row of many) rows.push(copy(row));
    return rows;
  }
  if (isObject(many) && Symbol.asyncIterator in many) return collectAsync(many);
  const problem = `flatMap's function must return an array or iterable; found ${describe(many)}.`;
  throw new DogearError('INVALID_DATASET', `${problem} Return [row] for one row, and [] for none.`);
}

async function collectAsync<Row>(many: AsyncIterable<Row>): Promise<Row[]> {
  const rows = [];
  for await (const row of many) rows.push(copy(row));
  return rows;
}
