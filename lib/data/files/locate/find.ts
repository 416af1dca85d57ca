import { resolve } from 'node:path';
import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../../errors.js';
import { AT_ONCE, REMOTE_AT_ONCE, type DataFile } from '../file.js';
import { findLocal } from './local.js';
import { HTTP_URL, withoutSecrets, type Commits, type Pattern } from './pattern.js';

export interface FoundFile extends DataFile {
  /** The name or glob that found it, without secrets. */
  readonly pattern: string;
}

/**
 * The files of each pattern in turn. One that is named twice keeps its first place. Revisions on
 * the Hub are read at their `known` commits, and `commits` has those that were used.
 */
export async function findFiles(
  patterns: Pattern[],
  known: Commits,
): Promise<{ files: FoundFile[]; commits: Commits }> {
  const commits: Commits = {};
  const search = async ({ name, cwd }: Pattern): Promise<DataFile[]> => {
    if (name.startsWith('s3://')) return (await import('./s3.js')).findInS3(name);
    if (HTTP_URL.test(name)) return (await import('./http/url.js')).findOnServer(name);
    if (!name.startsWith('hf://')) return findLocal(name, cwd);
    const found = await (await import('./http/hub.js')).findOnHub(name, { ...known, ...commits });
    Object.assign(commits, found.commits);
    return found.files;
  };
  const find = async (pattern: Pattern): Promise<FoundFile[]> => {
    const found = await search(pattern);
    if (found.length === 0) throw noFiles(pattern);
    const shown = withoutSecrets(pattern.name);
    return found.map((file) => ({ ...file, pattern: shown }));
  };
  const files = new Map<string, FoundFile>();
  for (const file of (await pMap(patterns, find, concurrencyFor(patterns))).flat()) {
    const id = file.id ?? file.location;
    if (!files.has(id)) files.set(id, file);
  }
  return { files: [...files.values()], commits };
}

function concurrencyFor(patterns: Pattern[]): { concurrency: number } {
  // In turn, so that a revision is resolved once, and all its files are of one commit.
  if (patterns.some(({ name }) => name.startsWith('hf://'))) return { concurrency: 1 };
  return patterns.some(isUrl) ? REMOTE_AT_ONCE : AT_ONCE;
}

function isUrl({ name }: Pattern): boolean {
  return /^(s3|hf|https?):\/\//i.test(name);
}

function noFiles(pattern: Pattern): DogearError {
  const { name, cwd } = pattern;
  const [location, advice] = isUrl(pattern)
    ? [withoutSecrets(name), 'Check the spelling, and end a folder with a glob such as /*.jsonl.']
    : [
        resolve(cwd, name),
        'Check the spelling. A relative path starts from the working directory.',
      ];
  return new DogearError('NO_FILES', `No file matches ${quoteWhole(location)}. ${advice}`);
}
