/** Which files of a project stay at home. Paths are relative to it, and those of folders end in `/`. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ignore, { type Ignore } from 'ignore';

/** A later rule overrides an earlier one, so `!dist` in .rayignore sends what git leaves out. */
const RULE_FILES = ['.gitignore', '.rayignore'];

/** From the outermost folder inwards. */
export type Rules = { folder: string; patterns: Ignore }[];

const noPatterns = (): Ignore => ignore({ ignorecase: false, allowRelativePaths: true });

export const DEFAULT_RULES: Rules = [
  { folder: '', patterns: noPatterns().add(['.git', 'node_modules', '.env', '.env.*']) },
];

/** The rules inside a folder that is sent. */
export function enterFolder(root: string, folder: string, outer: Rules): Rules {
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

export function isLeftOut(path: string, rules: Rules): boolean {
  const verdicts = rules.map(({ folder, patterns }) => patterns.test(path.slice(folder.length)));
  return verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false;
}
