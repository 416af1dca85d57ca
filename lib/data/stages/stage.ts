import { END, type Awaitable, type Cursor, type Pass, type Plan } from '../plan.js';
import { fold, type RandomKey } from '../random.js';

/** A plan, with what the next stage has to know of it. */
export interface StagedPlan<Row> extends Plan<Row> {
  /** How many stages follow its source. */
  stages?: number;
  /** See `roundsOf`. */
  rounds?(state: unknown): number[];
}

/** How often, by a plan's state, each source that it still reads has been started again. */
export function roundsOf(plan: StagedPlan<unknown>, state: unknown): number[] {
  return (state ? plan.rounds?.(state) : undefined) ?? [0];
}

export interface Stage<In, Out, State = never> {
  /** Its part of the fingerprint: its name, and any setting that decides which rows it gives. */
  name: string;
  /** As in a plan. Each is the input's unless it is given. */
  fresh?: boolean;
  endless?: boolean;
  /** As in a staged plan. By default the input's, whose state is the field `input` of the stage's. */
  rounds?(state: State): number[];
  /** `key` belongs to this stage on this partition alone. */
  open(
    input: StagedPlan<In>,
    pass: Pass,
    state: State | undefined,
    key: RandomKey,
  ): Awaitable<Cursor<Out>>;
}

/** What is folded into a pass's key first. Sources fold in numbers from 0 up, so none can clash. */
const USES = { stage: -1, round: -2, branch: -3, name: -4 };

/** The key of a pipeline's nth stage, of a repeat's nth round, or of a mix's branch. */
export function keyOf(pass: Pass, use: keyof typeof USES, nth: number): RandomKey {
  return fold(fold(pass.key, USES[use]), nth);
}

/** The input gets the same pass, so adding a stage leaves the rows before it as they were. */
export function addStage<In, Out, State>(
  input: StagedPlan<In>,
  stage: Stage<In, Out, State>,
): StagedPlan<Out> {
  const { fingerprint, stages = 0, revives } = input;
  return {
    fingerprint: [...(stages > 0 ? (fingerprint as unknown[]) : [fingerprint]), stage.name],
    fresh: stage.fresh ?? input.fresh,
    endless: stage.endless ?? input.endless,
    stages: stages + 1,
    rounds: (state) =>
      stage.rounds?.(state as State) ?? roundsOf(input, (state as { input: unknown }).input),
    revives: revives && ((state) => Boolean(state) && revives((state as { input: unknown }).input)),
    open(pass, state) {
      const key = fold(keyOf(pass, 'stage', stages + 1), pass.partition);
      return stage.open(input, pass, state as State | undefined, key);
    },
  };
}

/** Stands in for an input that has ended. */
export const ENDED: Cursor<never> = { next: () => END, state: () => null, close() {} };

/** Stands in for an input that had ended in this state, and keeps that for a later resume. */
export function endedIn(state: unknown): Cursor<never> {
  return { ...ENDED, state: () => state };
}

/** Makes a plan run on partition 0, as if there were no others. */
export function confine<Row>(plan: Plan<Row>): Plan<Row> {
  return {
    ...plan,
    open: (pass, state) =>
      pass.partition === 0 ? plan.open({ ...pass, partitions: 1 }, state) : ENDED,
  };
}
