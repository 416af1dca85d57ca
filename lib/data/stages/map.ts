import { describe, DogearError, quoteWhole } from '../../errors.js';
import { A_FUNCTION, checkArgument, checkOptions, integer, oneOf } from '../../options.js';
import { END, isThenable, type Awaitable, type Cursor, type Pass, type Plan } from '../plan.js';
import { randomFor, type Random } from '../random.js';
import { EmptyLoopGuard } from './empty-loop-guard.js';
import { mapConcurrently, type MapState } from './map-concurrently.js';
import type { Stage } from './stage.js';
import { after, AGAIN, stepping, type Step } from './step.js';

/** `random` belongs to this row at this stage, and gives the same numbers after a resume. */
export type RowFunction<Row, Result> = (row: Row, random: Random) => Awaitable<Result>;

/** The options of a pipeline's `map`. */
export interface MapOptions {
  /**
   * How many calls each partition may have running at once, up to 65,536. Rows and errors still
   * come in order. Calls run ahead, so the function may see rows that a later `take` never asks
   * for, and the state holds the rows that are being worked on. Default: 1.
   */
  concurrency?: number;
  /**
   * With `'skip'`, a row for which the function throws is left out with a warning, and counted in
   * `loader.skipped`. Errors of other stages are still thrown. The state is then taken after every
   * row, so that a resume neither brings back a skipped row nor skips one that was handed out.
   * Default: `'throw'`.
   */
  onError?: 'throw' | 'skip';
}

type Call<In, Out> = (row: In, place: number) => Awaitable<Out>;

export function map<In, Out>(
  fn: RowFunction<In, Out>,
  options: MapOptions,
): Stage<In, Out, MapState<In>> {
  checkArgument('map', 'its first argument', fn, A_FUNCTION);
  checkOptions('map', options, {
    concurrency: integer(1, 65_536),
    onError: oneOf('throw', 'skip'),
  });
  const { concurrency = 1, onError } = options;
  return {
    // Neither option is in the name, so a run that stopped at a bad row can go on and skip it.
    name: 'map',
    fresh: false,
    async open(plan, pass, state, key) {
      const call: Call<In, Out> = (row, place) => fn(row, randomFor(key, place));
      const openWith = concurrency > 1 || state?.waiting ? mapConcurrently : mapInTurn;
      if (onError !== 'skip') return openWith(plan, pass, state, call, concurrency);
      return skipFailures(
        await openWith(plan, pass, state, catching(call), concurrency),
        plan,
        pass,
      );
    },
  };
}

async function mapInTurn<In, Out>(
  plan: Plan<In>,
  pass: Pass,
  state: MapState<In> | undefined,
  call: Call<In, Out>,
): Promise<Cursor<Out>> {
  const input = await plan.open(pass, state?.input);
  let place = state?.place ?? 0;
  const convert = (row: In | typeof END): Awaitable<Out | typeof END> =>
    row === END ? END : call(row, place++);
  return {
    next: () => after(input.next(), convert),
    state: () => ({ input: input.state(), place }),
    close: () => input.close(),
  };
}

/** Stands in for the result of a call that threw. */
class Failure {
  constructor(
    readonly error: unknown,
    readonly place: number,
  ) {}
}

function catching<In, Out>(call: Call<In, Out>): Call<In, Out | Failure> {
  return (row, place) => {
    const fail = (error: unknown): Failure => new Failure(error, place);
    try {
      const result = call(row, place);
      return isThenable(result) ? Promise.resolve(result).catch(fail) : result;
    } catch (error) {
      return fail(error);
    }
  };
}

/**
 * A function that may fail for a row may also fail for it only sometimes. So no outcome is certain
 * to come again, and a replay never calls it, unless its state was taken without `onError`.
 */
function skipFailures<Row>(
  results: Cursor<Row | Failure>,
  plan: Plan<unknown>,
  pass: Pass,
): Cursor<Row> {
  const guard = new EmptyLoopGuard('map', plan, {
    state: () => (results.state() as MapState<unknown>).input,
  });
  function sort(result: Row | Failure | typeof END): Step<Row> {
    if (result === END) return END;
    const hasFailed = result instanceof Failure;
    if (hasFailed && pass.replaying()) throw result.error;
    pass.uncertain();
    guard.note(!hasFailed);
    if (!hasFailed) return result;
    const { error: cause, place } = result;
    const reason = cause instanceof Error ? cause.message : describe(cause);
    const message = `map's function failed on row ${place} of partition ${pass.partition}: ${quoteWhole(reason)}`;
    pass.skip(new DogearError('BROKEN_ROW', message, { cause }));
    return AGAIN;
  }
  return {
    next: stepping<Row>(() => after(results.next(), sort)),
    state: () => results.state(),
    close: () => results.close(),
  };
}
