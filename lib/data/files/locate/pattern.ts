import { unescape } from 'node:querystring';
import { fileURLToPath } from 'node:url';
import { DogearError, quote } from '../../../errors.js';
import { checkArgument, type Rule } from '../../../options.js';

/** A path, a glob, a `file:`, `s3://`, `http(s)://` or `hf://` URL, or a list of them. */
export type Files = string | URL | readonly (string | URL)[];

/** A path, a glob or a URL. A glob cannot be made absolute until its braces are expanded. */
export interface Pattern {
  name: string;
  /** The working directory when the source was made. */
  cwd: string;
}

/** The commit of each revision of a dataset on the Hub, by `OWNER/NAME@REVISION`. */
export type Commits = Record<string, string>;

export const HTTP_URL = /^https?:\/\//i;

const FILES: Rule = [
  'a path, a glob, a URL or a list of them',
  (files) => {
    const list = [files].flat();
    const isName = (name: unknown): boolean => typeof name === 'string' && name !== '';
    return list.length > 0 && list.every((name) => isName(name) || name instanceof URL);
  },
];

/** Checks a source's first argument. */
export function toPatterns(source: string, files: Files): Pattern[] {
  checkArgument(source, 'its first argument', files, FILES);
  return [files].flat().map((file) => ({ name: nameOf(source, file), cwd: process.cwd() }));
}

function nameOf(source: string, file: string | URL): string {
  const name = String(file);
  if (/^(s3|hf):\/\//.test(name)) return file instanceof URL ? unescape(name) : name;
  if (name.startsWith('file://')) return fileURLToPath(name);
  if (HTTP_URL.test(name) && file instanceof URL) {
    // A URL object has escaped the braces in its path.
    return name.replace(/^[^?#]*/, (path) => path.replace(/%7[BD]/g, (brace) => unescape(brace)));
  }
  if (HTTP_URL.test(name.trim())) return name.trim();
  // The rest of such a name may hold a password or a signature, so it is not shown.
  if (/[\s"'<:]https?:\/\//i.test(name)) {
    const problem = `${source} was given a name that has other text before an HTTP URL.`;
    const advice = 'Give the URL alone, without quotes or a command.';
    throw new DogearError('INVALID_ARGUMENT', `${problem} ${advice}`);
  }
  const scheme = /^[a-z][a-z\d+.-]+:\/\//i.exec(name)?.[0];
  if (!scheme) return name;
  const problem = `${source} reads paths and s3, http, https and hf URLs; found a ${quote(scheme)} URL.`;
  throw new DogearError('INVALID_ARGUMENT', `${problem} Download the file first.`);
}

/** A name that may be shown and stored: an HTTP URL loses its password and its query. */
export function withoutSecrets(name: string): string {
  return HTTP_URL.test(name) ? name.replace(/[?#].*/s, '').replace(/\/\/[^/]*@/, '//') : name;
}
