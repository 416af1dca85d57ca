import { resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { fileURLToPath } from 'node:url';
import pMap from 'p-map';
import { DogearError, quote, quoteWhole } from '../../../errors.js';
import { checkArgument, type Rule } from '../../../options.js';
import { AT_ONCE, type DataFile } from '../file.js';
import { findLocal } from './local.js';

/** A path, a glob, a `file:` or `s3://` URL, or a list of them. */
export type Files = string | URL | readonly (string | URL)[];

const FILES: Rule = [
  'a path, a glob, an s3:// URL or a list of them',
  (files) => {
    const list = [files].flat();
    const isName = (name: unknown): boolean => typeof name === 'string' && name !== '';
    return list.length > 0 && list.every((name) => isName(name) || name instanceof URL);
  },
];

/** A path, a glob or an `s3://` URL. A glob cannot be made absolute until its braces are expanded. */
export interface Pattern {
  name: string;
  /** The working directory when the source was made. */
  cwd: string;
}

/** Checks a source's first argument. */
export function toPatterns(source: string, files: Files): Pattern[] {
  checkArgument(source, 'its first argument', files, FILES);
  return [files].flat().map((file) => ({ name: nameOf(source, file), cwd: process.cwd() }));
}

function nameOf(source: string, file: string | URL): string {
  const name = String(file);
  if (name.startsWith('s3://')) return file instanceof URL ? unescape(name) : name;
  if (name.startsWith('file://')) return fileURLToPath(name);
  // The rest of such a URL may hold a password or a signature, so it is not shown.
  const scheme = /^[a-z][a-z\d+.-]+:\/\//i.exec(name)?.[0];
  if (!scheme) return name;
  const problem = `${source} reads paths and s3:// URLs; found a ${quote(scheme)} URL.`;
  throw new DogearError('INVALID_ARGUMENT', `${problem} Download the file first.`);
}

export interface FoundFile extends DataFile {
  /** The name or glob that found it. */
  readonly pattern: string;
}

/** The files of each pattern in turn. One that is named twice keeps its first place. */
export async function findFiles(patterns: Pattern[]): Promise<FoundFile[]> {
  const find = async (pattern: Pattern): Promise<FoundFile[]> =>
    (await findSome(pattern)).map((file) => ({ ...file, pattern: pattern.name }));
  const files = new Map<string, FoundFile>();
  for (const file of (await pMap(patterns, find, AT_ONCE)).flat()) {
    const id = file.id ?? file.location;
    if (!files.has(id)) files.set(id, file);
  }
  return [...files.values()];
}

async function findSome({ name, cwd }: Pattern): Promise<DataFile[]> {
  const inS3 = name.startsWith('s3://');
  const files = await (inS3 ? (await import('./s3.js')).findInS3(name) : findLocal(name, cwd));
  if (files.length > 0) return files;
  const advice = inS3
    ? 'Check the spelling, and end a folder with a glob such as /*.jsonl.'
    : 'Check the spelling. A relative path starts from the working directory.';
  const location = inS3 ? name : resolve(cwd, name);
  throw new DogearError('NO_FILES', `No file matches ${quoteWhole(location)}. ${advice}`);
}
