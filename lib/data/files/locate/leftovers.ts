/** What Spark, Hive and their table formats leave among the files of a table. */
import { DogearError, quoteWhole } from '../../../errors.js';
import { warnOnce } from '../warn-once.js';
import type { FoundFile } from './find.js';

const MARKER = /^(_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|.*_\$folder\$)$/;
const WORK_FOLDER = /^(_temporary|_delta_log|_spark_metadata|_impala_insert_staging)$/;

/**
 * Leaves out the markers and logs that a wildcard has matched. Stored states count those that the
 * first release could read, so a source `keeps` those paths, with a warning if they may hold rows.
 */
export function withoutLeftovers(files: FoundFile[], keeps?: RegExp): FoundFile[] {
  const kept = files.filter((file) => {
    if (!isLeftover(file)) return true;
    if (!keeps?.test(file.path)) return false;
    if (file.size > 0 && !file.path.endsWith('_common_metadata')) warnOf(file);
    return true;
  });
  if (kept.length > 0) return kept;
  const { pattern, location } = files[0];
  const problem = `${quoteWhole(pattern)} matches only markers such as ${quoteWhole(location)}.`;
  throw new DogearError(
    'NO_FILES',
    `${problem} If the data lies in folders, use /**/ in the glob.`,
  );
}

function isLeftover({ path, pattern }: FoundFile): boolean {
  const names = path.split('/');
  const isLeft = (name: string, i: number): boolean =>
    (i === names.length - 1 ? MARKER : WORK_FOLDER).test(name) && !pattern.includes(name);
  return names.some(isLeft);
}

function warnOf({ location, pattern }: FoundFile): void {
  warnOnce(
    'LEFTOVER_FILE',
    pattern,
    `${quoteWhole(pattern)} matches ${quoteWhole(location)}, which is read as data, though it ` +
      'looks like a log or unfinished output of Spark or Hive. To leave it out, narrow the glob: ' +
      '[!_]* matches a name that does not start with an underscore.',
  );
}
