import { DogearError, quote, quoteWhole } from '../../../errors.js';
import { checkOptions } from '../../../options.js';
import { setOwn, type PlainObject } from '../../../state/values.js';
import { INTERLEAVE, type InterleaveState } from '../../interleave.js';
import { Pipeline } from '../../pipeline.js';
import type { Awaitable, Cursor, Pass } from '../../plan.js';
import { dealShards, openShards } from '../../sources/sharded.js';
import { ambiguous, unreadable } from '../file.js';
import { toPatterns, type Files } from '../locate/pattern.js';
import { contentOf, headOf } from '../read/bytes.js';
import { CHUNK_BYTES, endOfChunks, withFirstChunks } from '../read/chunks.js';
import { findFileSet } from '../read/file-set.js';
import type { SampledFile } from '../read/fingerprint.js';
import { refuseOtherKind } from '../read/kind.js';
import { aheadBytes, LookAhead } from '../read/look-ahead.js';
import { warnOnce } from '../warn-once.js';
import { TarParser, type TarMember } from './tar.js';

/**
 * The options of {@link webdataset}.
 *
 * @example
 * webdataset('train-{000..127}.tar', { interleave: 8 });
 */
export interface WebDatasetOptions {
  /** How many shards each partition draws from at once, from 1 to 4,096. Default: 1. */
  interleave?: number;
}

/**
 * A sample: its key, and the bytes of each of its files under that file's extension.
 *
 * @example
 * const labelOf = ({ cls }: WebDatasetRow) => Number(new TextDecoder().decode(cls));
 */
export type WebDatasetRow = { __key__: string } & Record<string, Uint8Array>;

/** A name's key runs up to the first dot after its folders. A hidden file has none. */
const KEY_AND_FIELD = /^((?:.*\/)?[^./]+)\.([^/]*)$/s;
const METADATA = /^__[^/]*__(\/|$)/;
/** How many of a shard's first keys are remembered, to see whether one comes again. */
const WATCHED_KEYS = 256;
/** For each open shard, the starts of so many large ones are fetched ahead. */
const SHARDS_AHEAD = 4;

/**
 * The samples of tar shards, in the ustar, GNU or pax form, as the WebDataset format groups them:
 * files that lie side by side and share a key make one row. The key is the name up to the first dot
 * after its folders, and the rest, in lower case, names the field. So `a/1.JPG` and `a/1.seg.png`
 * give `{ __key__: 'a/1', jpg, 'seg.png' }`.
 *
 * Folders, names without a dot or with one at their start, and metadata such as `__meta__/` are
 * left out. A sample whose files lie apart gets the warning `SAMPLE_SPLIT`, and a shard without any
 * sample `EMPTY_SHARD`. A plain shard resumes by seeking, and one that is compressed with gzip or
 * zstd is unpacked again up to its place.
 *
 * @param files - A path, a glob, a URL or a list of them. See {@link Files}.
 * @throws `INVALID_ARGUMENT` for a wrong or unknown option. When read, `UNREADABLE_FILE` for a
 * shard that is cut short or holds a link or a sparse file, `ROW_TOO_LARGE` for a file of over 1
 * GiB, and `AMBIGUOUS_FILE` for a sample that has one extension twice. As for any files, `NO_FILES`
 * if an entry matches nothing, `UNREADABLE_FILE` for a file that is forbidden, damaged or of
 * another kind, `WRONG_DATA` if the files have changed, and `MISSING_PEER` without the package for
 * S3 or the Hub.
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
      open: (pass, state) => openArchives<Row>(shards, width, pass, state),
    };
  });
}

/** The starts of the partition's next shards are fetched from a server before their turn. */
function openArchives<Row>(
  shards: SampledFile[],
  width: number,
  pass: Pass,
  state: unknown,
): Cursor<Row> {
  const { count, indexOf } = dealShards(shards.length, pass);
  const own = Array.from({ length: count }, (_, nth) => shards[indexOf(nth)]);
  const turns = new Map(own.map((shard, nth) => [shard, nth]));
  const share = aheadBytes(pass) / width;
  const chunks = Math.ceil(share / SHARDS_AHEAD / CHUNK_BYTES);
  const ahead = new LookAhead({
    count,
    budget: aheadBytes(pass),
    bytesOf: (nth) => (own[nth].remote ? endOfChunks(own[nth].size, chunks) : Infinity),
    start: async (nth, signal) =>
      own[nth].remote ? withFirstChunks(own[nth], chunks, signal) : own[nth],
  });
  ahead.passOver((state as InterleaveState | undefined)?.begun ?? 0);
  const read = (shard: SampledFile, offset = 0): AsyncIterable<[Row, number]> =>
    samplesOf<Row>(offset > 0 ? shard : ahead.take(turns.get(shard) as number), offset, share);
  const cursor = openShards({ name: 'webdataset', shards, read, width }, pass, state);
  return {
    ...cursor,
    close: async () => void (await Promise.all([cursor.close(), ahead.close()])),
  };
}

/** Gives each sample from `start` on, with the offset in the archive at which its last file ends. */
async function* samplesOf<Row>(
  shard: Awaitable<SampledFile>,
  start: number,
  ahead: number,
): AsyncGenerator<[Row, number], void> {
  const file = await shard;
  const { location } = file;
  const archive = new TarParser(location, start);
  const firstFields = new Map<string, string>();
  let row: PlainObject | undefined;
  let end = start;
  try {
    for await (const chunk of contentOf(file, start, ahead)) {
      for (const member of archive.push(chunk)) {
        const name = nameOf(location, member);
        if (!name) continue;
        const [key, field] = name;
        if (row?.__key__ !== key) {
          if (row) yield [row as Row, end];
          row = { __key__: key };
          if ((firstFields.get(key) ?? field) !== field) warnOfSplit(file, key);
          if (firstFields.size < WATCHED_KEYS) firstFields.set(key, field);
        }
        if (Object.hasOwn(row, field)) {
          throw ambiguous(location, `has ${quote(member.name)} twice in one sample. Remove one.`);
        }
        setOwn(row, field, member.bytes);
        end = member.end;
      }
    }
    archive.end();
  } catch (error) {
    if (error instanceof DogearError) throw error;
    refuseOtherKind(location, await headOf(file), ['tar']);
    const problem = `It is no tar archive, or is damaged or cut short after byte ${end}.`;
    throw unreadable(location, `${problem} Copy it again.`, error);
  }
  if (row) yield [row as Row, end];
  else if (start === 0) warnOfNone(file);
}

/** The key and field of a file that belongs to a sample. */
function nameOf(location: string, { name, kind }: TarMember): [string, string] | undefined {
  const parts = KEY_AND_FIELD.exec(name);
  if (!parts || kind === 'folder' || METADATA.test(name)) return undefined;
  if (kind === 'file') return [parts[1], parts[2].toLowerCase()];
  const advice = 'Pack it with tar --dereference --hard-dereference, and without --sparse.';
  throw unreadable(location, `Its member ${quote(name)} is a link or a special file. ${advice}`);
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
