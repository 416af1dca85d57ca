/** The state of a mix, and what it means for today's branches. */
import { DogearError, quote } from '../../errors.js';
import { compareBranch } from '../fingerprint.js';
import { roundsOf, type StagedPlan } from '../stages/stage.js';

export type Until = 'first' | 'all';

export interface BranchState<Row> {
  /** A mix of a list has none. */
  name: string | undefined;
  weight: number;
  /** A retired branch has none, unless a replay needs its rows. */
  plan: StagedPlan<Row> | undefined;
  makePlan(): Promise<StagedPlan<Row>>;
}

/** Branches are known by their index, which in a mix with names is that in `names`. */
export interface MixState {
  drawn: number;
  /** The branches that have not ended. There are none once `until: 'first'` has ended the mix. */
  live: number[];
  /**
   * Their states, and those of ended branches that may gain rows. An array would be one leaf, whose
   * delta cannot use the tracked lists inside it.
   */
  inputs: Record<number, unknown>;
  /** Those of the last draw. A state of the first release has none. */
  weights?: readonly number[];
  names?: readonly string[];
  /** The fingerprint, as JSON, of the data that each branch's state belongs to. */
  data?: readonly (string | null)[];
}

/** The state in terms of today's branches. One that was added has had the weight 0 so far. */
export function startFrom(
  state: MixState | undefined,
  branches: BranchState<unknown>[],
  until: Until,
): MixState {
  const indexes = [...branches.keys()];
  if (branches[0].name === undefined) {
    return state ?? { drawn: 0, live: indexes.filter((i) => branches[i].weight > 0), inputs: {} };
  }
  const names = branches.map(({ name }) => name as string);
  if (!state) return { drawn: 0, live: indexes, inputs: {}, names, data: names.map(() => null) };
  // The loader sees no names inside a retired branch, but its state has them.
  const gone = state.names?.find((name) => !names.includes(name));
  if (gone !== undefined)
    throw new DogearError('WRONG_DATA', `The mix has lost its branch ${quote(gone)}.`);
  const old = names.map((name) => state.names?.indexOf(name) ?? -1);
  const isLive = (i: number): boolean =>
    old[i] < 0 ? until === 'all' || state.live.length > 0 : state.live.includes(old[i]);
  return {
    drawn: state.drawn,
    live: indexes.filter(isLive),
    inputs: old.map((index) => state.inputs[index]),
    weights: old.map((index) => state.weights?.[index] ?? 0),
    names,
    data: old.map((index) => state.data?.[index] ?? null),
  };
}

/** See `revives` of a plan. */
export function revivesMix(
  branches: BranchState<unknown>[],
  until: Until,
  saved?: MixState,
): boolean {
  if (!saved) return false;
  const state = startFrom(saved, branches, until);
  const { live, inputs, weights } = state;
  const hadEnded = live.every((index) => weights?.[index] === 0);
  if (hadEnded && live.some((index) => branches[index].weight > 0)) return true;
  return branches.some(
    (branch, index) =>
      inputs[index] !== undefined && planToRead(branch, index, state)?.revives?.(inputs[index]),
  );
}

/** The plan of a branch that is not retired, once it is known to fit the branch's state. */
export function planToRead(
  { name, plan }: BranchState<unknown>,
  index: number,
  { data }: MixState,
): StagedPlan<unknown> | undefined {
  if (plan && data) checkData(name as string, data[index], plan.fingerprint);
  return plan;
}

/** The loader does not look at a retired branch, so its data is checked here when it is read again. */
export function checkData(name: string, saved: string | null, fingerprint: unknown): string {
  const now = JSON.stringify(fingerprint);
  if (saved === null || saved === now) return now;
  const comparison = compareBranch(name, JSON.parse(saved), JSON.parse(now));
  if ('changes' in comparison) return now;
  const advice = 'Restore its data, or retire it and add the new data under another name.';
  throw new DogearError(
    'WRONG_DATA',
    `${comparison.refusal} It was ${saved}, and is ${now}. ${advice}`,
  );
}

/** See `roundsOf`. It is given the state of a cursor of these very branches. */
export function roundsOfMix(
  branches: BranchState<unknown>[],
  { live, inputs }: MixState,
): number[] {
  return live.flatMap((index) => {
    const { plan } = branches[index];
    return plan ? roundsOf(plan, inputs[index]) : [];
  });
}
