import { pipeline } from 'node:stream/promises';
import type { Header as TarHeader } from 'tar-stream';
import { DogearError, quote, quoteWhole } from '../../../errors.js';
import { checkOptions } from '../../../options.js';
import { setOwn, type PlainObject } from '../../../state/kind.js';
import { INTERLEAVE } from '../../interleave.js';
import { Pipeline } from '../../pipeline.js';
import { openShards } from '../../sources/sharded.js';
import { ambiguous, unreadable } from '../file.js';
import { toPatterns, type Files } from '../locate/pattern.js';
import { contentOf, headOf } from '../read/bytes.js';
import { findFileSet } from '../read/file-set.js';
import type { SampledFile } from '../read/fingerprint.js';
import { refuseOtherKind } from '../read/kind.js';
import { aheadBytes } from '../read/look-ahead.js';
import { checkSize } from './size.js';
import { warnOnce } from './warn-once.js';

export interface WebDatasetOptions {
  /** How many shards each partition draws from at once, from 1 to 4,096. Default: 1. */
  interleave?: number;
}

/** A sample: its key, and the bytes of each of its files under that file's extension. */
export type WebDatasetRow = { __key__: string } & Record<string, Uint8Array>;

const BLOCK_BYTES = 512;
/** A name's key runs up to the first dot after its folders. A hidden file has none. */
const KEY_AND_FIELD = /^((?:.*\/)?[^./]+)\.([^/]*)$/s;
const METADATA = /^__[^/]*__(\/|$)/;
/** How many of a shard's first keys are remembered, to see whether one comes again. */
const WATCHED_KEYS = 256;

/**
 * The samples of tar shards, as the WebDataset format groups them: files that lie side by side and
 * differ only in their extensions make one row. A shard may be compressed with gzip or zstd.
 *
 * @throws `UNREADABLE_FILE`, when read, for a shard that is damaged, cut short or holds links, and
 * `AMBIGUOUS_FILE` for a sample that has one extension twice.
 * @example
 * webdataset('train-{000..127}.tar', { interleave: 8 }).map(({ jpg, cls }) => ({
 *   jpg,
 *   label: Number(new TextDecoder().decode(cls)),
 * }));
 */
export function webdataset<Row = WebDatasetRow>(
  files: Files,
  options: WebDatasetOptions = {},
): Pipeline<Row> {
  checkOptions('webdataset', options, { interleave: INTERLEAVE });
  const patterns = toPatterns('webdataset', files);
  const { interleave: width = 1 } = options;
  return new Pipeline(async (context) => {
    const { files: shards, fingerprint } = await findFileSet(patterns, context);
    return {
      fingerprint: {
        source: 'webdataset',
        ...fingerprint,
        ...(width > 1 && { interleave: width }),
      },
      fresh: true,
      endless: false,
      open(pass, state) {
        const read = (shard: SampledFile, offset = 0): AsyncIterable<[Row, number]> =>
          samplesOf<Row>(shard, offset, aheadBytes(pass) / width);
        return openShards({ name: 'webdataset', shards, read, width }, pass, state);
      },
    };
  });
}

/** Gives each sample from `start` on, with the offset in the archive at which its last file ends. */
async function* samplesOf<Row>(
  file: SampledFile,
  start: number,
  ahead: number,
): AsyncGenerator<[Row, number], void> {
  const { location } = file;
  const archive = (await import('tar-stream')).extract();
  const fed = { end: start, tail: Buffer.alloc(0) };
  // Its failure ends the loop below.
  const feeding = pipeline(noting(contentOf(file, start, ahead), fed), archive).catch(() => {});
  const firstFields = new Map<string, string>();
  let row: PlainObject | undefined;
  let end = start;
  try {
    for await (const entry of archive) {
      const header = entry.header as Header;
      const [key, field] = nameOf(location, header) ?? [];
      if (key === undefined || field === undefined) {
        entry.resume();
        continue;
      }
      if (row?.__key__ !== key) {
        if (row) yield [row as Row, end];
        row = { __key__: key };
        if ((firstFields.get(key) ?? field) !== field) warnOfSplit(file, key);
        if (firstFields.size < WATCHED_KEYS) firstFields.set(key, field);
      }
      if (Object.hasOwn(row, field)) {
        throw ambiguous(location, `has ${quote(header.name)} twice in one sample. Remove one.`);
      }
      checkSize(`${location}/${header.name}`, header.size);
      const bytes = new Uint8Array(header.size);
      let filled = 0;
      for await (const part of entry as AsyncIterable<Uint8Array>) {
        bytes.set(part, filled);
        filled += part.length;
      }
      if (filled < bytes.length) throw new Error('it ends inside a file');
      setOwn(row, field, bytes);
      end = start + header.byteOffset + Math.ceil(header.size / BLOCK_BYTES) * BLOCK_BYTES;
    }
    // Only the zeros at its end show that an archive was not cut between two files.
    if (fed.end < end + BLOCK_BYTES || fed.tail.some(Boolean))
      throw new Error('it has no end mark');
  } catch (error) {
    if (error instanceof DogearError) throw error;
    refuseOtherKind(location, await headOf(file), ['tar']);
    const problem = `It is no tar archive, or is damaged or cut short after byte ${end}.`;
    throw unreadable(location, `${problem} Copy it again.`, error);
  } finally {
    archive.destroy();
    await feeding;
  }
  if (row) yield [row as Row, end];
  else if (start === 0) warnOfNone(file);
}

type Header = TarHeader & { size: number; byteOffset: number; pax: Record<string, string> | null };

/** The key and field of a file that belongs to a sample. */
function nameOf(location: string, { name, type, pax }: Header): [string, string] | undefined {
  const parts = KEY_AND_FIELD.exec(name);
  if (!parts || type === 'directory' || METADATA.test(name)) return undefined;
  const isSparse = pax && Object.keys(pax).some((key) => key.startsWith('GNU.sparse'));
  if ((type !== 'file' && type !== 'contiguous-file') || isSparse) {
    const advice = 'Pack it with tar --dereference --hard-dereference, and without --sparse.';
    throw unreadable(location, `Its member ${quote(name)} is a link or a special file. ${advice}`);
  }
  return [parts[1], parts[2].toLowerCase()];
}

/** Notes how far the chunks have come, and their last block. */
async function* noting(
  chunks: AsyncIterable<Buffer>,
  fed: { end: number; tail: Buffer },
): AsyncGenerator<Buffer, void> {
  for await (const chunk of chunks) {
    fed.end += chunk.length;
    fed.tail = Buffer.concat([fed.tail, chunk.subarray(-BLOCK_BYTES)]).subarray(-BLOCK_BYTES);
    yield chunk;
  }
}

function warnOfSplit({ location, pattern }: SampledFile, key: string): void {
  const problem = `The files of ${quote(key)} lie apart in ${quoteWhole(location)}`;
  const advice = 'Pack each shard with tar --sort=name.';
  warnOnce('SAMPLE_SPLIT', pattern, `${problem}, so they come as separate rows. ${advice}`);
}

function warnOfNone({ location, pattern }: SampledFile): void {
  const problem = `${quoteWhole(location)} has no file with an extension, and so no sample.`;
  warnOnce('EMPTY_SHARD', pattern, problem);
}
