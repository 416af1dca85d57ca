import { A_FUNCTION, checkArgument, checkOptions, integer } from '../../options.js';
import { END, type Awaitable } from '../plan.js';
import { randomFor, type Random } from '../random.js';
import { mapConcurrently, type MapState } from './map-concurrently.js';
import type { Stage } from './stage.js';
import { after } from './step.js';

/** `random` belongs to this row at this stage, and gives the same numbers after a resume. */
export type RowFunction<Row, Result> = (row: Row, random: Random) => Awaitable<Result>;

export interface MapOptions {
  /** How many calls each partition may have running at once. Default: 1. */
  concurrency?: number;
}

export function map<In, Out>(
  fn: RowFunction<In, Out>,
  options: MapOptions,
): Stage<In, Out, MapState<In>> {
  checkArgument('map', 'its first argument', fn, A_FUNCTION);
  checkOptions('map', options, { concurrency: integer(1, 65_536) });
  const { concurrency = 1 } = options;
  return {
    name: 'map',
    fresh: false,
    async open(plan, pass, state, key) {
      if (concurrency > 1 || state?.waiting?.count) {
        const call = (row: In, place: number): Awaitable<Out> => fn(row, randomFor(key, place));
        return mapConcurrently(plan, pass, state, call, concurrency);
      }
      const input = await plan.open(pass, state?.input);
      let place = state?.place ?? 0;
      const convert = (row: In | typeof END): Awaitable<Out | typeof END> =>
        row === END ? END : fn(row, randomFor(key, place++));
      return {
        next: () => after(input.next(), convert),
        state: () => ({ input: input.state(), place }),
        close: () => input.close(),
      };
    },
  };
}
