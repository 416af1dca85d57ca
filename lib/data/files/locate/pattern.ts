import { unescape } from 'node:querystring';
import { fileURLToPath } from 'node:url';
import { DogearError, quote } from '../../../errors.js';
import { checkArgument, faultOfList, withParts } from '../../../options.js';

/**
 * A path, a glob, a `file:`, `s3://`, `http(s)://` or `hf://` URL, or a list of them. A list is
 * read in its order, and a path that is named twice is read once.
 *
 * Globs are as in a shell, with `*`, `?`, `[a-c]`, `[!a]`, `**`, `{a,b}`, `{000..031}` and
 * `{0..30..2}`.
 *
 * - The matches of a wildcard are sorted by code units. Extensions match in any case, and a name
 *   that starts with a dot matches only a pattern that has the dot.
 * - Braces make a list of at most 100,000 entries, each of which must match. Only extensions after
 *   a star, as in `*.{csv,tsv}`, are a choice like the star itself.
 * - Parentheses, `|`, `!` and `+` are ordinary characters, and `[[]` matches a bracket. A name that
 *   exists is never taken for a glob, nor are the folders that it starts with.
 * - Links are followed, but `**` does not go back into a folder that it is inside. A file that two
 *   paths lead to is read twice. A broken or forbidden link, or a name that is not UTF-8, is
 *   refused if the glob would match it or look inside it.
 * - Wildcards pass over `_SUCCESS`, `_metadata`, `_started_*`, `_committed_*` and `*_$folder$`, and
 *   the folders `_temporary`, `_delta_log`, `_spark_metadata` and `_impala_insert_staging`. But
 *   `jsonl`, `csv` and `text` read them, and `parquet` reads `.parquet` files among them.
 *
 * From a web server:
 *
 * - The query is sent as it is written. A redirect takes neither it nor the password to another
 *   host, and its target is used again until it refuses or is out of reach.
 * - A lost connection and the statuses 408, 425, 429, 500, 502, 503 and 504 are retried for about a
 *   minute, or for two seconds if the server has not yet answered for that file. `Retry-After` is
 *   obeyed up to ten minutes. The third silence of 10 seconds in a row is an error.
 * - A file whose size, `ETag` or `Last-Modified` changes between requests is refused. With neither
 *   header, only the next epoch's fingerprint can see a change that keeps the size.
 * - Without ranges, the fingerprint takes one whole pass, and a file of over 64 MiB gets the
 *   warning `NO_RANGES`.
 *
 * A file on the Hub is `hf://datasets/OWNER/NAME@REVISION/PATH`. Write a slash in a branch's name
 * as `%2F`. Its fingerprint is the hash that the Hub lists, which spares the rate limit.
 *
 * Any other file is hashed whole for the fingerprint if it is within its even share of 16 MiB, or
 * has up to 32 KiB. Larger ones share 64 samples of 16 KiB, and each has at least its two ends
 * sampled. During an epoch, a file that only gets another mode, owner or link is sampled again and
 * read on. A `chmod` that changes nothing cannot be told from a write, so a file that is not hashed
 * whole is then refused, and the run can be resumed.
 *
 * A zstd file may have a window of up to 128 MiB, as `zstd --long=27` writes, which is held in
 * memory while the file is open. One that needs a dictionary is refused. A thread has at most 8
 * local files open, and 64 connections to a server that serves ranges.
 */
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

const isName = (name: unknown): boolean =>
  name instanceof URL || (typeof name === 'string' && name !== '');

const FILES = withParts('a path, a glob, a URL or a list of them', (files) => {
  if (isName(files)) return undefined;
  // A list may have holes, which `flat` leaves out.
  return faultOfList(Array.isArray(files) ? files.flat(0) : files, isName);
});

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
