import { warn } from '../../errors.js';
import { ANYTHING, checkArgument, checkOptions, oneOf, type Rule } from '../../options.js';
import { Pipeline } from '../pipeline.js';
import { END, PLAN, type Cursor, type Pass, type Plan, type Plannable } from '../plan.js';
import { draw, fold } from '../random.js';
import { confine, keyOf, roundsOf, type Chain } from '../stages/stage.js';
import { after, AGAIN, stepping, type Step } from '../stages/step.js';
import { closeBranches, openBranches } from './branches.js';

export interface MixOptions {
  /** How likely each pipeline is to give the next row. One of weight 0 is not read. Default: equal. */
  weights?: readonly number[];
  /** Whether a partition ends with the first pipeline that it finds empty, or goes on with the rest. */
  until: 'first' | 'all';
}

type RowOf<Source> = Source extends Plannable<infer Row> ? Row : never;

interface State {
  drawn: number;
  /** The branches that have not ended. */
  live: number[];
  /** Their states. An array would be one leaf, whose delta cannot use the journals inside it. */
  inputs: Record<number, unknown>;
}

const PIPELINES: Rule = [
  'an array of one or more pipelines, such as from(rows),',
  (value) => Array.isArray(value) && value.length > 0 && [...value].every((item) => item?.[PLAN]),
];

function weightsFor(count: number): Rule {
  return [
    `${count} finite numbers from 0 up, not all 0,`,
    (value) => {
      if (!Array.isArray(value) || value.length !== count) return false;
      if (![...value].every((weight) => typeof weight === 'number' && weight >= 0)) return false;
      const total = value.reduce((sum, weight) => sum + weight);
      return total > 0 && total < Infinity;
    },
  ];
}

/** Takes each row from one of the pipelines, which is chosen at random by weight. */
export function mix<Sources extends readonly Plannable<unknown>[]>(
  pipelines: readonly [...Sources],
  options: MixOptions,
): Pipeline<RowOf<Sources[number]>> {
  checkArgument('mix', 'its first argument', pipelines, PIPELINES);
  checkArgument('mix', 'until', options?.until, oneOf('first', 'all'));
  checkOptions('mix', options, { weights: weightsFor(pipelines.length), until: ANYTHING });
  const sources = [...pipelines] as Plannable<RowOf<Sources[number]>>[];
  // JSON would turn a weight of -0 into 0, and so change the fingerprint.
  const weights = options.weights?.map(Math.abs) ?? sources.map(() => 1);
  const { until } = options;

  return new Pipeline(async () => {
    const plans: Chain<RowOf<Sources[number]>>[] = await Promise.all(
      sources.map(async (source) => source[PLAN]()),
    );
    const endless = plans.filter((_, index) => weights[index] > 0).map((plan) => plan.endless);
    return confine({
      fingerprint: { source: 'mix', of: plans.map((plan) => plan.fingerprint), weights, until },
      fresh: plans.every((plan) => plan.fresh),
      endless: until === 'all' ? endless.includes(true) : !endless.includes(false),
      undivided: plans.some((plan) => plan.undivided),
      rounds: ({ live, inputs }: State) => live.flatMap((i) => roundsOf(plans[i], inputs[i])),
      open: (pass, state) => openMix(plans, { weights, until }, pass, state as State | undefined),
    });
  });
}

async function openMix<Row>(
  plans: Plan<Row>[],
  { weights, until }: Required<MixOptions>,
  pass: Pass,
  state: State | undefined,
): Promise<Cursor<Row>> {
  const key = fold(keyOf(pass, 'stage', 0), pass.partition);
  const indexes = state?.live ?? [...weights.keys()].filter((index) => weights[index] > 0);
  const live = await openBranches(plans, indexes, pass, state?.inputs);
  let drawn = state?.drawn ?? 0;
  let chosen = 0;

  function choose(): Step<Row> {
    if (live.length === 0) return END;
    let total = 0;
    for (const { index } of live) total += weights[index];
    let point = draw(key, drawn++) * total;
    for (chosen = 0; chosen < live.length - 1; chosen++) {
      point -= weights[live[chosen].index];
      if (point < 0) break;
    }
    return after(live[chosen].input.next(), handOn);
  }
  async function dropChosen(): Promise<typeof AGAIN> {
    await closeBranches(live.splice(chosen, 1));
    return AGAIN;
  }
  function handOn(row: Row | typeof END): Step<Row> {
    if (row !== END) return row;
    if (until === 'all') return dropChosen();
    const { index } = live[chosen];
    if (plans[index].endless) warnOfEarlyEnd(index, pass);
    return END;
  }
  return {
    next: stepping<Row>(choose),
    state: (): State => ({
      drawn,
      live: live.map(({ index }) => index),
      inputs: Object.fromEntries(live.map(({ index, input }) => [index, input.state()])),
    }),
    close: () => closeBranches(live),
  };
}

function warnOfEarlyEnd(index: number, { partition }: Pass): void {
  const problem =
    `The mix's pipeline ${index} has no row to repeat on partition ${partition}, ` +
    'so that partition ends and leaves its share of the other pipelines unread.';
  warn('MIX_ENDED_EARLY', `${problem} Use fewer partitions, or until: 'all'.`);
}
