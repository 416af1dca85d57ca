import { TrackedList } from '../../state/snapshots.js';
import { END, isThenable, type Awaitable, type Cursor, type Pass, type Plan } from '../plan.js';
import { copierFor } from './copier.js';
import { readAhead } from './read-ahead.js';

export interface MapState<In> {
  input: unknown;
  /** How many rows have been handed on. */
  place: number;
  /** The rows that were read beyond those, each in the slot `place % rows.length`. */
  waiting?: { rows: readonly (In | null)[]; count: number; concurrency?: number };
}

const copy = copierFor('map');

/**
 * The state holds the rows that are being worked on, as they came in. So it does not depend on which
 * calls have finished, and can be resumed at any concurrency. A replay reads ahead only as far as
 * the state's run did, since the input takes whatever is read then for rows that it has given before.
 */
export async function mapConcurrently<In, Out>(
  plan: Plan<In>,
  pass: Pass,
  state: MapState<In> | undefined,
  call: (row: In, place: number) => Awaitable<Out>,
  concurrency: number,
): Promise<Cursor<Out>> {
  const restored = waitingRows(state);
  let width = state?.waiting?.concurrency ?? state?.waiting?.rows.length ?? 1;
  const size = Math.max(concurrency, width, restored.length);
  const ring = new TrackedList<In | null>(Array.from({ length: size }, () => null));
  let place = state?.place ?? 0;
  let read = place;
  for (const row of restored) ring.set(read++ % size, row);
  const input = await readAhead(plan, pass, state?.input, copy);
  const running: Awaitable<Out>[] = [];

  function hold(row: In | typeof END): void {
    if (row !== END) ring.set(read++ % size, row);
  }
  function holdAndGoOn(row: In | typeof END): Awaitable<Out | typeof END> {
    hold(row);
    return next();
  }
  function run(at: number): Awaitable<Out> {
    try {
      const result = call(copy(ring.items[at % size] as In), at);
      return isThenable(result) ? unwatched(Promise.resolve(result)) : result;
    } catch (error) {
      return unwatched(Promise.reject(error));
    }
  }
  const finish = async (): Promise<typeof END> => input.finish();
  /** It returns a call's own promise, which saves making another for each row. */
  function next(): Awaitable<Out | typeof END> {
    if (width !== concurrency && !pass.replaying()) {
      width = concurrency;
      pass.uncertain();
    }
    for (let at = place + running.length; at < place + width; at++) {
      if (at === read) {
        const row = input.next();
        if (row === END) break;
        if (isThenable(row)) return row.then(holdAndGoOn);
        hold(row);
      }
      running.push(run(at));
    }
    if (running.length === 0) return finish();
    ring.set(place++ % size, null);
    return running.shift() as Awaitable<Out>;
  }

  return {
    next,
    state(): MapState<In> {
      return {
        input: input.state(),
        place,
        waiting: { rows: ring.items, count: read - place, concurrency: width },
      };
    },
    close: () => input.close(),
  };
}

const ignore = (): void => {};

/** Its error is thrown when its turn comes, if it ever does. */
function unwatched<Result>(call: Promise<Result>): Promise<Result> {
  call.catch(ignore);
  return call;
}

function waitingRows<In>(state: MapState<In> | undefined): In[] {
  if (!state?.waiting) return [];
  const { rows, count } = state.waiting;
  return Array.from({ length: count }, (_, i) => rows[(state.place + i) % rows.length] as In);
}
