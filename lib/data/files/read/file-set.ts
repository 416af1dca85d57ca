import { isObject } from '../../../state/values.js';
import type { PlanContext } from '../../plan.js';
import { SharedWork } from '../file.js';
import { findFiles } from '../locate/find.js';
import { withoutLeftovers } from '../locate/leftovers.js';
import type { Commits, Pattern } from '../locate/pattern.js';
import { fingerprintOf, sampleFiles, type SampledFile } from './fingerprint.js';

/** The files of a source, in their order. */
export interface FileSet {
  files: SampledFile[];
  /** Their part of the plan's fingerprint. */
  fingerprint: { hubCommits?: Commits };
}

/** None is kept once it ends, so each epoch sees what is there. */
const searches = new SharedWork<FileSet>();
/** The sources of one plan agree on their commits. */
const commitsByPlan = new WeakMap<PlanContext, Commits>();

/**
 * Finds and samples a source's files. Partitions that ask at the same time share one search, and
 * get the same object. For `keepsLeftover`, see `withoutLeftovers`.
 */
export async function findFileSet(
  patterns: Pattern[],
  context: PlanContext = {},
  keepsLeftover?: RegExp,
): Promise<FileSet> {
  const known = commitsByPlan.get(context) ?? commitsIn(context.earlier);
  commitsByPlan.set(context, known);
  const key = JSON.stringify([patterns, known, keepsLeftover?.source]);
  const set = await searches.join(key, async () => {
    const { files: found, commits } = await findFiles(patterns, known);
    const files = await sampleFiles(withoutLeftovers(found, keepsLeftover));
    const pinned = Object.keys(commits).length > 0 && { hubCommits: commits };
    return { files, fingerprint: { ...fingerprintOf(files), ...pinned } };
  });
  Object.assign(known, set.fingerprint.hubCommits);
  return set;
}

/** What the sources of a pipeline have pinned, wherever they are in its fingerprint. */
function commitsIn(fingerprint: unknown): Commits {
  if (!isObject(fingerprint)) return {};
  const { hubCommits } = fingerprint as FileSet['fingerprint'];
  return Object.assign({}, ...Object.values(fingerprint).map(commitsIn), hubCommits);
}
