import { posix } from 'node:path';
import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../../errors.js';
import { AT_ONCE } from '../file.js';

/** What makes a name a glob. */
export const GLOB_SIGN = /[*?[{\\]/;
const MOST_NAMES = 100_000;
/** As in `*.{csv,tsv}`, which is one entry: any of them will do. */
const EXTENSIONS = /(?<=\*\.)\{([\w.]+(?:,[\w.]+)+)\}$/;
const SET_OR_CHARACTER = /\[[!^]?\]?(?:\[:\w+:\]|[^\]/])*\]|\\?./gs;
/** Leaves `*`, `**`, `?` and `[…]` their meaning, and takes all else as it is spelt. */
const WILDCARDS_ONLY = { nobrace: true, nocomment: true, noext: true, nonegate: true };

/** A disk or a bucket. Paths are joined by `/`, and that of a folder ends with it or is empty. */
export interface Tree {
  /** Whether a file or folder is there. */
  has(path: string): Promise<boolean>;
  /** The names in a folder, if it exists. Those of folders end with `/`. */
  list(folder: string): Promise<string[]>;
  /** The same for all paths that lead to one folder. */
  identify(folder: string): Promise<string>;
  /** The absolute path or the URL. */
  locate(path: string): string;
}

/**
 * The paths that a glob names, as in a shell: braces make a list, and each of its entries must
 * match. A name that exists is never taken for a glob.
 */
export async function matchGlob(tree: Tree, glob: string): Promise<string[]> {
  if (await tree.has(glob)) return [glob];
  const [ending = '', extensions = ''] = EXTENSIONS.exec(glob) ?? [];
  const stem = glob.slice(0, glob.length - ending.length);
  const folder = await plainFolder(tree, stem);
  const names = await expandBraces(stem.slice(folder.length), tree.locate(stem));
  const entries = names.map((name) => folder + name);
  const matchEntry = async (entry: string): Promise<string[]> => {
    if (!entry.endsWith('/') && (await tree.has(entry))) return [entry];
    const found = extensions.split(',').map((extension) => matchWildcards(tree, entry + extension));
    // No locale changes this order.
    const paths = (await Promise.all(found)).flat().sort();
    if (paths.length > 0 || entries.length === 1) return paths;
    const [missing, whole] = [entry + ending, glob].map((path) => quoteWhole(tree.locate(path)));
    const problem = `No file matches ${missing}, one of the ${entries.length} names in ${whole}.`;
    throw new DogearError('NO_FILES', `${problem} Supply it, or leave it out of the braces.`);
  };
  return (await pMap(entries, matchEntry, AT_ONCE)).flat();
}

/** The entries that a glob's braces make. An error calls the glob `shown`. */
export async function expandBraces(glob: string, shown: string): Promise<string[]> {
  const { expand } = await import('brace-expansion');
  // At either limit the library cuts its list short in silence.
  const entries = expand(glob, { max: MOST_NAMES + 1, maxLength: Infinity });
  if (entries.length <= MOST_NAMES) return entries;
  const problem = `The braces in ${quoteWhole(shown)} make over ${MOST_NAMES} names.`;
  throw new DogearError('INVALID_ARGUMENT', `${problem} Narrow the range, or use * in its place.`);
}

async function matchWildcards(tree: Tree, entry: string): Promise<string[]> {
  const { Minimatch } = await import('minimatch');
  const glob = entry.replace(/[^/]*[*?[].*/s, posix.normalize);
  const root = await plainFolder(tree, glob);
  const pattern = withExtensionInAnyCase(glob.slice(root.length));
  const matcher = new Minimatch(pattern, WILDCARDS_ONLY);
  const parts = pattern.split('/');
  const isDeep = parts.includes('**');
  // Saves most of the matching when each entry of a long range looks through the same folder.
  const [start] = parts[0].split(GLOB_SIGN);

  const walk = async (folder: string, above: string[]): Promise<string[]> => {
    const identity = await tree.identify(root + folder);
    if (isDeep && above.includes(identity)) return [];
    const names = await tree.list(root + folder);
    const paths = names.map((name) => folder + name).filter((path) => path.startsWith(start));
    const files = paths.filter((path) => !path.endsWith('/') && matcher.match(path));
    if (!isDeep && above.length === parts.length - 1) return files;
    const folders = paths.filter(
      (path) => path.endsWith('/') && matcher.match(path.slice(0, -1), true),
    );
    const below = await pMap(folders, (path) => walk(path, [...above, identity]), AT_ONCE);
    return files.concat(below.flat());
  };
  return (await walk('', [])).map((path) => root + path);
}

/** The glob's first folders, as far as they have no glob sign or exist as they are spelt. */
async function plainFolder(tree: Tree, glob: string): Promise<string> {
  let folder = '';
  for (const [name] of glob.matchAll(/[^/]*\//g)) {
    if (GLOB_SIGN.test(name) && !(await tree.has(folder + name))) break;
    folder += name;
  }
  return folder;
}

/** An extension may have several parts, as `.csv.gz` has. */
function withExtensionInAnyCase(pattern: string): string {
  const signs: string[] = pattern.match(SET_OR_CHARACTER) ?? [];
  const lastDot = signs.lastIndexOf('.');
  if (lastDot <= signs.lastIndexOf('/')) return pattern;
  const stemEnd = signs.slice(0, lastDot).findLastIndex((sign) => !/^[\w.*?[]/.test(sign));
  const dot = signs.indexOf('.', stemEnd + 1);
  return signs.map((sign, i) => (i > dot ? inAnyCase(sign) : sign)).join('');
}

function inAnyCase(sign: string): string {
  const set = /^[a-z]$/i.test(sign) ? `[${sign}]` : sign;
  if (!set.startsWith('[')) return sign;
  return set.replace(/\[:\w+:\]|\w-\w|\w/g, (member) =>
    /^([a-z](-[a-z])?|[A-Z](-[A-Z])?)$/.test(member)
      ? member.toLowerCase() + member.toUpperCase()
      : member,
  );
}
