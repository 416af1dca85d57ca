import { describe, DogearError, quote } from '../../errors.js';
import { A_FUNCTION, ANYTHING, checkArgument, checkOptions, type Rule } from '../../options.js';
import { OwnedState, TrackedList } from '../../state/snapshots.js';
import { builtInKindOf, copyBinary, isObject } from '../../state/values.js';
import { A_NAME } from '../fingerprint.js';
import { END, type Awaitable } from '../plan.js';
import { randomFor, type Random } from '../random.js';
import { isRevived } from '../revive.js';
import { copyRow } from '../row.js';
import { collect, isMany, isSyncMany, type Many } from './collect.js';
import { EmptyLoopGuard } from './empty-loop-guard.js';
import { endedIn, type Stage } from './stage.js';
import { after, AGAIN, stepping, type Step } from './step.js';

/**
 * A stage of your own, for `through`. All that it remembers must be in its state, and each
 * partition has a state of its own.
 *
 * The state is tracked, so a save costs what has changed. Reach it only through the argument, and
 * keep no part of it for a later step; `structuredClone` refuses it. What a step puts in is copied
 * when the step ends, and from then on no two places share an object, just as after a resume. A
 * typed array in the state is compared whole after a step has read it.
 *
 * @example
 * const numbered: StatefulStage<string, string, { count: number }> = {
 *   name: 'numbered',
 *   init: () => ({ count: 0 }),
 *   step: (line, state) => [`${++state.count}: ${line}`],
 * };
 */
export interface StatefulStage<In, Out, State extends object> {
  /**
   * Names the stage in errors. A state that was taken under another name is refused, so change the
   * name when the state changes its shape.
   */
  name: string;
  /**
   * Makes the state for each partition, epoch and round: a plain object, array, Map or Set of plain
   * data.
   */
  init(): Awaitable<State>;
  /**
   * Changes the state in place, and yields any number of rows, or returns an array of them. It may
   * be async, and must be deterministic. A step that throws gives no row, and leaves no trace in
   * any state.
   */
  step(row: In, state: NoInfer<State>, random: Random): Awaitable<Many<Out>>;
  /** Yields what the state still holds when the input ends. Default: nothing. */
  flush?(state: NoInfer<State>, random: Random): Awaitable<Many<Out>>;
}

export interface ThroughState<Out, State> {
  input: unknown;
  /** How many steps have run. */
  place: number;
  /** The user's state, or `null` once it has been flushed. */
  own: State | null;
  /** What the last step has yet to give, last first. */
  rest: readonly Out[];
}

const A_STAGE: Rule = ['an object { name, init, step, flush }', isObject];

/** A built-in stage has a `label` for fingerprints and errors, and gives rows however many it needs. */
export function through<In, Out, State extends object>(
  stage: StatefulStage<In, Out, State>,
  label?: string,
): Stage<In, Out, ThroughState<Out, State>> {
  checkStage(stage);
  const name = label ?? `through(${JSON.stringify(stage.name)})`;
  const shown = label ?? `through(${quote(stage.name)})`;
  const rowName = `In ${shown}, row`;
  const copy = (row: Out): Out => copyRow(row, copyBinary, rowName);

  function collectRows(rows: Many<Out>): Awaitable<Out[]> {
    if (isMany(rows)) return collect(rows, copy);
    const problem = `step and flush must be generators, as in *step(); found ${describe(rows)}.`;
    throw new DogearError('INVALID_DATASET', `In ${shown}, ${problem}`);
  }

  return {
    name,
    fresh: true,
    async open(plan, pass, state, key) {
      const isFlushed = state?.own === null;
      const keep = (value: State): OwnedState<State> => new OwnedState(value, `In ${shown}, state`);
      let own = isFlushed ? null : keep(state?.own ?? (await stage.init()));
      let hasEnded = isFlushed && !isRevived(plan, pass, state.input);
      const input = hasEnded ? endedIn(state?.input) : await plan.open(pass, state?.input);
      const rest = new TrackedList(state?.rest.slice());
      const guard = label ? undefined : new EmptyLoopGuard(shown, plan, input);
      let place = state?.place ?? 0;

      // A step that throws needs no undoing, since no state is taken of a cursor that has thrown.
      function run(row: In | typeof END): Step<Out> {
        if (row === END) return flush();
        if (!own) return beginAgain(row);
        const rows = stage.step(row, own.value, randomFor(key, place++));
        return isSyncMany<Out>(rows) ? drain(rows) : after(after(rows, collectRows), hold);
      }
      function flush(): Step<Out> {
        if (!own || !stage.flush) return END;
        const rows = stage.flush(own.value, randomFor(key, place++));
        return after(after(rows ?? [], collectRows), holdLast);
      }
      /** A mix has gained rows since the flush, which gave all that the state held. */
      function beginAgain(row: In): Step<Out> {
        return after(stage.init(), (value) => {
          own = keep(value);
          return run(row);
        });
      }
      /** The fast path: a sync step that yields at most one row needs no array. */
      function drain(rows: Iterable<Out>): Step<Out> {
        let result: Out | typeof AGAIN = AGAIN;
        let all: Out[] | undefined;
        for (const row of rows) {
          if (result === AGAIN) result = copy(row);
          else (all ??= [result]).push(copy(row));
        }
        if (all) return hold(all);
        own?.settle();
        guard?.note(result !== AGAIN);
        return result;
      }
      function hold(rows: Out[]): Step<Out> {
        own?.settle();
        guard?.note(rows.length > 0);
        if (rows.length === 1) return rows[0];
        if (rows.length > 1) rest.restack(rows);
        return AGAIN;
      }
      function holdLast(rows: Out[]): Step<Out> {
        [own, hasEnded] = [null, true];
        rest.restack(rows);
        return AGAIN;
      }
      return {
        next: stepping<Out>(() => {
          if (rest.items.length > 0) return rest.pop();
          return hasEnded ? END : after(input.next(), run);
        }),
        state: (): ThroughState<Out, State> => ({
          input: hasEnded && !plan.revives ? null : input.state(),
          place,
          own: own && own.value,
          rest: rest.items,
        }),
        close: () => input.close(),
      };
    },
  };
}

/** A misspelt `flush` would lose rows in silence, so any other key is refused. */
function checkStage(stage: Partial<Record<'name' | 'init' | 'step' | 'flush', unknown>>): void {
  checkArgument('through', 'its argument', stage, A_STAGE);
  checkArgument('through', 'name', stage.name, A_NAME);
  checkArgument('through', 'init', stage.init, A_FUNCTION);
  checkArgument('through', 'step', stage.step, A_FUNCTION);
  const { name, init, step, flush } = stage;
  // The fields of a class's instance are its own business.
  const given = builtInKindOf(stage) === 'Object' ? stage : { name, init, step, flush };
  checkOptions('through', given, {
    name: ANYTHING,
    init: ANYTHING,
    step: ANYTHING,
    flush: A_FUNCTION,
  });
}
