/** Which changes to a plan's fingerprint a state can go on from, and what to say of the others. */
import { isDeepStrictEqual } from 'node:util';
import { quote } from '../errors.js';
import type { Rule } from '../options.js';
import type { PlainObject } from '../state/values.js';

/** The rule for the name of a user's source or stage. */
export const A_NAME: Rule = [
  'a string that is not empty',
  (value) => typeof value === 'string' && value !== '',
];

/** Proportions that differ by no more than this are the same. */
const TOLERANCE = 1e-9;

/** A mix of a list. */
interface ListMix {
  source: 'mix';
  of: unknown[];
  weights: number[];
  until: string;
}

/** A mix with names. A retired branch is not looked at, so it has no `of`. */
export interface NamedMix {
  source: 'mix';
  branches: { name: string; weight: number; of?: unknown }[];
  until: string;
  undivided: boolean;
}

/** A state can go on if there is no `refusal`, and the data is the same if there are no `changes`. */
export type Comparison = { changes: string[] } | { refusal: string | undefined };

/**
 * Compares the fingerprint in a state with today's, both as JSON holds them. A refusal is a sentence
 * that names the cause, where there is more to say than that the two differ.
 */
export function compareFingerprints(saved: unknown, now: unknown): Comparison {
  if (isDeepStrictEqual(saved, now)) return { changes: [] };
  if (Array.isArray(saved) || Array.isArray(now)) {
    const [[before, ...stagesBefore], [source, ...stages]] = [[saved].flat(), [now].flat()];
    const comparison = compareFingerprints(before, source);
    if ('refusal' in comparison || isDeepStrictEqual(stagesBefore, stages)) return comparison;
    return {
      refusal: `The stages were ${listStages(stagesBefore)}, and are ${listStages(stages)}.`,
    };
  }
  const [before, source] = [Object(saved), Object(now)];
  if (before.source !== source.source) return { refusal: undefined };
  if (source.source === 'mix') return compareMixes(before, source);
  return { refusal: source.source === 'sharded' ? explainShards(before, source) : undefined };
}

function listStages(stages: unknown[]): string {
  return stages.join(', ') || 'none';
}

function explainShards(saved: PlainObject, now: PlainObject): string | undefined {
  const [before, name] = [saved, now].map((each) => `sharded(${quote(String(each.name))})`);
  if (saved.name !== now.name) return `The source was ${before}, and is ${name}.`;
  if (saved.content === now.content) return `The option interleave of ${name} has changed.`;
  const counts =
    saved.shards === now.shards ? '' : `: there were ${saved.shards}, and are ${now.shards}`;
  return `The shards of ${name} have changed${counts}.`;
}

function compareMixes(saved: ListMix | NamedMix, now: ListMix | NamedMix): Comparison {
  if (saved.until !== now.until) return { refusal: 'The option until of a mix may not change.' };
  if ('branches' in saved && 'branches' in now) return compareNamed(saved, now);
  if ('branches' in saved || 'branches' in now) {
    return { refusal: 'A mix may not switch between a list and names.' };
  }
  if (saved.of.length !== now.of.length || !isSameProportion(saved.weights, now.weights)) {
    return { refusal: 'Only a mix with names, as in mix({ web, code }), may change at a resume.' };
  }
  return joined(saved.of.map((before, index) => compareFingerprints(before, now.of[index])));
}

function compareNamed(saved: NamedMix, now: NamedMix): Comparison {
  const names = new Set(now.branches.map(({ name }) => name));
  const gone = saved.branches.find(({ name }) => !names.has(name));
  if (gone) {
    const advice = 'To retire a branch, keep it with the weight 0.';
    return { refusal: `The mix has lost its branch ${quote(gone.name)}. ${advice}` };
  }
  const earlier = new Map(saved.branches.map((branch) => [branch.name, branch]));
  const comparisons = now.branches.map(({ name, of }) => {
    const before = earlier.get(name)?.of;
    return before === undefined || of === undefined
      ? { changes: [] }
      : compareBranch(name, before, of);
  });
  if (saved.undivided !== now.undivided) {
    const reason = 'since a mix that contains paged runs whole on partition 0';
    comparisons.push({
      refusal: `A mix may not gain its first paged branch or lose its last, ${reason}.`,
    });
  }
  const weightsBefore = now.branches.map(({ name }) => earlier.get(name)?.weight ?? 0);
  const isSame = isSameProportion(
    weightsBefore,
    now.branches.map(({ weight }) => weight),
  );
  const changes = now.branches.flatMap(({ name, weight }) => {
    const before = earlier.get(name)?.weight;
    if (before === undefined) return `${quote(name)} is added with weight ${weight}`;
    return isSame || before === weight
      ? []
      : `${quote(name)} goes from weight ${before} to ${weight}`;
  });
  return joined([{ changes }, ...comparisons]);
}

/** As `compareFingerprints`, for the branch of a mix that has this name. */
export function compareBranch(name: string, saved: unknown, now: unknown): Comparison {
  const comparison = compareFingerprints(saved, now);
  if ('changes' in comparison) {
    return { changes: comparison.changes.map((change) => `in ${quote(name)}, ${change}`) };
  }
  return {
    refusal: `The mix's branch ${quote(name)} has changed. ${comparison.refusal ?? ''}`.trim(),
  };
}

function joined(comparisons: Comparison[]): Comparison {
  const changes = comparisons.flatMap((each) => ('changes' in each ? each.changes : []));
  return comparisons.find((each) => 'refusal' in each) ?? { changes };
}

/** A weight of 0 equals no other, however small, since it decides whether a branch is read. */
export function isSameProportion(a: readonly number[], b: readonly number[]): boolean {
  const [totalA, totalB] = [a, b].map((weights) => weights.reduce((sum, each) => sum + each, 0));
  return a.every(
    (weight, i) =>
      (weight === 0) === (b[i] === 0) && Math.abs(weight / totalA - b[i] / totalB) <= TOLERANCE,
  );
}
