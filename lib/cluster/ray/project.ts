/** Packs the user's project as Ray's working directory. */
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync, type Zippable } from 'fflate';
import { DogearError, quoteWhole } from '../../errors.js';
import type { RunSettings } from '../run-options.js';

/** The largest request that Ray's dashboard takes. */
const MOST_ZIPPED = 100 * 2 ** 20;
const MOST_UNZIPPED = 500 * 2 ** 20;
const UNIX = 3;

export interface Project {
  /** Follows from the contents, so that Ray keeps one copy of an unchanged project. */
  name: string;
  zip: Uint8Array;
  /** A shell command, or nothing. */
  setup: string;
}

interface File {
  path: string;
  size: number;
  mode: number;
}

export function packProject({ cwd, setup }: Pick<RunSettings, 'cwd' | 'setup'>): Project {
  try {
    const files = listFiles(cwd, '', DEFAULT_RULES, []);
    if (files.reduce((sum, { size }) => sum + size, 0) > MOST_UNZIPPED) throw tooLarge(files);
    const entries: Zippable = {};
    for (const { path, mode } of files) {
      entries[path] = [readFileSync(join(cwd, path)), { os: UNIX, attrs: (mode << 16) >>> 0 }];
    }
    const zip = zipSync(entries, { level: 1, mtime: new Date(2000, 0) });
    if (zip.length >= MOST_ZIPPED) throw tooLarge(files);
    setup ??= chooseSetup(files.map(({ path }) => path));
    const hash = createHash('sha256').update(zip).update(setup).digest('hex').slice(0, 32);
    return { name: `_ray_pkg_${hash}.zip`, zip, setup };
  } catch (cause) {
    const { path, code } = cause as NodeJS.ErrnoException;
    if (cause instanceof DogearError || !path) throw cause;
    const problem = `Could not read ${quoteWhole(path)} to send it to Ray (${code}).`;
    throw new DogearError('UNREADABLE_FILE', `${problem} Name it in .rayignore.`, { cause });
  }
}

/** Links are followed, but for those that lead nowhere or back to a folder above them. */
function listFiles(root: string, folder: string, outer: Rules, above: string[]): File[] {
  const real = realpathSync(join(root, folder));
  if (above.includes(real)) return [];
  const rules = enterFolder(root, folder, outer);
  return readdirSync(real)
    .sort()
    .filter((name) => existsSync(join(real, name)))
    .flatMap((name) => {
      const stats = statSync(join(real, name));
      const path = folder + name + (stats.isDirectory() ? '/' : '');
      if (isLeftOut(path, rules)) return [];
      if (stats.isDirectory()) return listFiles(root, path, rules, [...above, real]);
      return stats.isFile() ? { path, size: stats.size, mode: stats.mode } : [];
    });
}

function chooseSetup(paths: string[]): string {
  if (paths.some((path) => path.startsWith('node_modules/'))) return '';
  if (paths.includes('package-lock.json')) return 'npm ci --no-audit --no-fund';
  return paths.includes('package.json') ? 'npm install --no-audit --no-fund' : '';
}

function tooLarge(files: File[]): DogearError {
  const largest = files.toSorted((a, b) => b.size - a.size).slice(0, 3);
  const names = largest.map(({ path, size }) => `${quoteWhole(path)} (${size} bytes)`).join(', ');
  const problem = `Ray takes a project of up to 100 MiB zipped; the largest files are ${names}.`;
  const advice = 'Keep data in shared storage, and name it in .rayignore.';
  return new DogearError('INVALID_ARGUMENT', `${problem} ${advice}`);
}

/** Which files of a project stay at home. Paths are relative to it, and those of folders end in `/`. */
import ignore, { type Ignore } from 'ignore';

/** A later rule overrides an earlier one, so `!dist` in .rayignore sends what git leaves out. */
const RULE_FILES = ['.gitignore', '.rayignore'];

/** From the outermost folder inwards. */
type Rules = { folder: string; patterns: Ignore }[];

const noPatterns = (): Ignore => ignore({ ignorecase: false, allowRelativePaths: true });

const DEFAULT_RULES: Rules = [
  { folder: '', patterns: noPatterns().add(['.git', 'node_modules', '.env', '.env.*']) },
];

/** The rules inside a folder that is sent. */
function enterFolder(root: string, folder: string, outer: Rules): Rules {
  const own = noPatterns();
  for (const file of RULE_FILES.map((name) => join(root, folder, name)).filter(existsSync)) {
    own.add(readFileSync(file, 'utf8'));
  }
  // A rule that was overruled about the folder must not leave out its contents instead.
  const inherited = outer.map((rule) => {
    const path = folder.slice(rule.folder.length);
    if (!path || !rule.patterns.ignores(path)) return rule;
    const exception = `!/${path.replace(/[\\*?[]/g, '\\$&')}`;
    return { ...rule, patterns: noPatterns().add(rule.patterns).add(exception) };
  });
  return [...inherited, { folder, patterns: own }];
}

function isLeftOut(path: string, rules: Rules): boolean {
  const verdicts = rules.map(({ folder, patterns }) => patterns.test(path.slice(folder.length)));
  return verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false;
}
