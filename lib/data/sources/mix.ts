import { describe, quote } from '../../errors.js';
import {
  ANYTHING,
  checkArgument,
  checkOptions,
  faultOfList,
  oneOf,
  withParts,
  type Rule,
} from '../../options.js';
import { builtInKindOf } from '../../state/values.js';
import type { NamedMix } from '../fingerprint.js';
import { Pipeline } from '../pipeline.js';
import { PLAN, type Plannable } from '../plan.js';
import { isUndivided } from '../traits.js';
import { openMix } from './mix-cursor.js';
import { revivesMix, roundsOfMix, type BranchState, type MixState } from './mix-state.js';

/** The options of {@link mix}. */
export interface MixOptions<Weights = readonly number[]> {
  /**
   * How likely each pipeline is to give the next row, in any scale: a list for a list, and an
   * object for names. One of weight 0 is not read. At a resume, proportions that agree within 1e-9
   * are no change. Default: equal.
   */
  weights?: Weights;
  /**
   * With `'first'`, a partition ends when it draws a pipeline that has no more rows for it. With
   * `'all'`, it goes on with the others. There is no default. To keep the proportions for good,
   * `repeat()` each pipeline and give each at least one row for each partition, or you get the
   * warning `MIX_ENDED_EARLY`.
   */
  until: 'first' | 'all';
}

type RowOf<Source> = Source extends Plannable<infer Row> ? Row : never;

type Sources = readonly Plannable<unknown>[] | Readonly<Record<string, Plannable<unknown>>>;

/**
 * Takes each row from one of the pipelines, which is chosen at random by weight. The weights are
 * equal by default. A mix of a list must stay as it is at a resume; one with names may change.
 *
 * @throws `INVALID_ARGUMENT` without `until` or for wrong weights, and `WRONG_DATA` at a resume if
 * the mix differs.
 * @example
 * mix([web.repeat(), code.repeat()], { weights: [3, 1], until: 'first' });
 */
export function mix<Sources extends readonly Plannable<unknown>[]>(
  pipelines: readonly [...Sources],
  options: MixOptions,
): Pipeline<RowOf<Sources[number]>>;
/**
 * Takes each row from one of the named pipelines, which is chosen at random by weight. The weights
 * are equal by default. Each branch is seeded by its name, so the order of the keys means nothing.
 *
 * At a resume the weights may differ and names may be added, with the warning `MIX_CHANGED`, and
 * each branch goes on with its next row. The weight 0 retires a branch and keeps its place. Its
 * data is then neither listed nor read, except for the last few rows that the first resume reads
 * again to drop them.
 *
 * With `until: 'all'`, a new or revived branch is read whole in the epoch of the state, also by
 * partitions that had run out of rows. Those give their rows first, until they have caught up, and
 * a `through` stage whose `flush` had run begins again from `init`. A partition that
 * `until: 'first'` has ended stays ended, and a rank that is in a later epoch does not go back.
 *
 * @throws `INVALID_ARGUMENT` without `until` or for wrong weights. At a resume, `WRONG_DATA` if a
 * name is gone, a branch has other data or stages, `until` differs, the state is of a list, or the
 * first `paged` branch is added.
 * @example
 * mix({ web, code }, { weights: { web: 3, code: 1 }, until: 'all' });
 */
export function mix<Sources extends Readonly<Record<keyof Sources, Plannable<unknown>>>>(
  pipelines: Sources,
  options: MixOptions<Readonly<Record<keyof NoInfer<Sources>, number>>>,
): Pipeline<RowOf<Sources[keyof Sources]>>;
export function mix(pipelines: Sources, options: MixOptions<object>): Pipeline<unknown> {
  checkArgument('mix', 'its first argument', pipelines, PIPELINES);
  checkArgument('mix', 'until', options?.until, oneOf('first', 'all'));
  // Sorted by code units, so that neither the order of keys nor the locale decides a draw.
  const names = Array.isArray(pipelines) ? undefined : Object.keys(pipelines).sort();
  const listed = <T>(each: object): T[] =>
    names?.map((name) => (each as Record<string, T>)[name]) ?? [...(each as T[])];
  const sources = listed<Plannable<unknown>>(pipelines);
  checkOptions('mix', options, { weights: weightsRule(names, sources.length), until: ANYTHING });
  // JSON would turn a weight of -0 into 0, and so change the fingerprint.
  const weights = options.weights
    ? listed<number>(options.weights).map(Math.abs)
    : sources.map(() => 1);
  const { until } = options;
  const undivided = sources.some(isUndivided);

  return new Pipeline(
    async (context) => {
      const branches = await Promise.all(
        sources.map(async (source, index): Promise<BranchState<unknown>> => {
          const [name, weight] = [names?.[index], weights[index]];
          const makePlan = async (): ReturnType<BranchState<unknown>['makePlan']> =>
            source[PLAN](context);
          // The data of a retired branch need not be there any more.
          const isRetired = names && weight === 0;
          return { name, weight, makePlan, plan: isRetired ? undefined : await makePlan() };
        }),
      );
      const endless = branches.filter(({ weight }) => weight > 0).map(({ plan }) => plan?.endless);
      const mayGain = (names && until === 'all') || branches.some(({ plan }) => plan?.revives);
      return {
        fingerprint: names
          ? fingerprintNamed(branches, until, undivided)
          : { source: 'mix', of: branches.map(({ plan }) => plan?.fingerprint), weights, until },
        fresh: branches.every(({ plan }) => plan?.fresh),
        endless: until === 'all' ? endless.includes(true) : !endless.includes(false),
        rounds: (state: MixState) => roundsOfMix(branches, state),
        revives: mayGain ? (state) => revivesMix(branches, until, state as MixState) : undefined,
        open: (pass, state) => openMix(branches, until, pass, state as MixState | undefined),
      };
    },
    { inputs: sources },
  );
}

function fingerprintNamed(
  all: BranchState<unknown>[],
  until: string,
  undivided: boolean,
): NamedMix {
  const branches = all.map(({ name = '', weight, plan }) => ({
    ...{ name, weight },
    ...(plan && { of: plan.fingerprint }),
  }));
  return { source: 'mix', branches, until, undivided };
}

const isPipeline = (item: unknown): boolean => Boolean(Object(item)[PLAN]);

const PIPELINES = withParts(
  'an array or object of one or more pipelines, such as from(rows),',
  (value) => {
    if (builtInKindOf(value) !== 'Object') return faultOfList(value, isPipeline);
    const entries = Object.entries(value as object);
    if (entries.length === 0) return 'an empty object';
    const bad = entries.find(([, item]) => !isPipeline(item));
    return bad && `${describe(bad[1])} for ${quote(bad[0])}`;
  },
);

function weightsRule(names: string[] | undefined, count: number): Rule {
  const listed = `a list of ${count} finite numbers from 0 up, not all 0,`;
  if (!names) return withParts(listed, (weights) => faultOfListed(weights, count));
  const named = `an object with a finite number from 0 up, not all 0, for each of ${names.map(quote).join(', ')} and no other`;
  return withParts(named, (weights) => faultOfNamed(weights, names));
}

function faultOfListed(weights: unknown, count: number): string | undefined {
  if (builtInKindOf(weights) === 'Object') return 'an object, though the pipelines are a list';
  if (!Array.isArray(weights)) return describe(weights);
  if (weights.length !== count) return `a list of ${weights.length}`;
  return faultOfNumbers([...weights], (index) => `at index ${index}`);
}

function faultOfNamed(weights: unknown, names: string[]): string | undefined {
  if (Array.isArray(weights)) return 'a list, though the pipelines have names';
  if (builtInKindOf(weights) !== 'Object') return describe(weights);
  const keys = Object.keys(weights as object);
  const unknown = keys.find((key) => !names.includes(key));
  if (unknown !== undefined) return `one for ${quote(unknown)}`;
  const missing = names.find((name) => !keys.includes(name));
  if (missing !== undefined) return `none for ${quote(missing)}`;
  return faultOfNumbers(Object.values(weights as object), (index) => `for ${quote(keys[index])}`);
}

function faultOfNumbers(values: unknown[], placeOf: (index: number) => string): string | undefined {
  const bad = values.findIndex((weight) => !Number.isFinite(weight) || (weight as number) < 0);
  if (bad >= 0) return `${describe(values[bad])} ${placeOf(bad)}`;
  const total = (values as number[]).reduce((sum, weight) => sum + weight);
  return total > 0 && total < Infinity ? undefined : `a sum of ${total}`;
}
