import { findFiles, type Pattern } from '../locate/find.js';
import { withoutLeftovers } from '../locate/leftovers.js';
import { fingerprintOf, sampleFiles, type SampledFile } from './fingerprint.js';

/** The files of a source, in their order. */
export interface FileSet {
  files: SampledFile[];
  /** Their part of the plan's fingerprint. */
  fingerprint: object;
}

/** The searches that are under way. None is kept once it ends, so each epoch sees what is there. */
const searches = new Map<string, Promise<FileSet>>();

/**
 * Finds and samples a source's files. Partitions that ask at the same time share one search, and
 * get the same object. For `keepsLeftover`, see `withoutLeftovers`.
 */
export function findFileSet(
  patterns: Pattern[],
  context?: { earlier?: unknown },
  keepsLeftover?: RegExp,
): Promise<FileSet> {
  const search = async (): Promise<FileSet> => {
    const files = await sampleFiles(withoutLeftovers(await findFiles(patterns), keepsLeftover));
    return { files, fingerprint: fingerprintOf(files) };
  };
  const key = JSON.stringify([patterns, context, String(keepsLeftover)]);
  const found = searches.get(key) ?? search().finally(() => searches.delete(key));
  searches.set(key, found);
  return found;
}
