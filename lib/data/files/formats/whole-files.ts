import { checkOptions } from '../../../options.js';
import { digestOf } from '../../digest.js';
import { INTERLEAVE } from '../../interleave.js';
import { Pipeline } from '../../pipeline.js';
import type { Cursor, Pass } from '../../plan.js';
import { openShards } from '../../sources/sharded.js';
import type { DataFile } from '../file.js';
import { toPatterns, type Files } from '../locate/pattern.js';
import { findFileSet } from '../read/file-set.js';
import { refusePointer } from '../read/kind.js';
import { aheadBytes, LookAhead } from '../read/look-ahead.js';
import { inOrder } from '../read/share.js';
import { checkSize } from './size.js';

/**
 * A row of {@link wholeFiles}.
 *
 * @example
 * const textOf = ({ bytes }: WholeFile) => new TextDecoder().decode(bytes);
 */
export interface WholeFile {
  /** Spelt as in the pattern that found it, so a relative pattern gives relative paths. */
  path: string;
  /** As they are stored: a compressed file is not unpacked. */
  bytes: Uint8Array;
}

/**
 * The options of {@link wholeFiles}.
 *
 * @example
 * const shared = { interleave: 8 };
 * const sources = [jsonl('notes/*.jsonl', shared), wholeFiles('notes/*.md', shared)];
 */
export interface WholeFilesOptions {
  /** Is accepted as by every file source, and changes nothing, since each file is one row. */
  interleave?: number;
}

/** A disk answers soon, so a little reading ahead hides all of its wait. */
const LOCAL_AHEAD_BYTES = 2 ** 20;

/**
 * One row for each file, such as an image or a document. Files are dealt out to the partitions in
 * turn, and the loader's `shuffle: true` puts all of them in a seeded order. Their paths are part
 * of the fingerprint, for which up to 32 KiB of each, or more if there are few, is read before the
 * first row.
 *
 * @param files - A path, a glob, a URL or a list of them. See {@link Files}.
 * @throws `INVALID_ARGUMENT` for a wrong or unknown option. When read, `ROW_TOO_LARGE` for a file
 * of over 1 GiB. As for any files, `NO_FILES` if an entry matches nothing, `UNREADABLE_FILE` for a
 * file that is forbidden, damaged or of another kind, `WRONG_DATA` if the files have changed, and
 * `MISSING_PEER` without the package for S3 or the Hub.
 * @example
 * wholeFiles('docs/*.md').map(({ path, bytes }) => ({ path, text: new TextDecoder().decode(bytes) }));
 */
export function wholeFiles(files: Files, options: WholeFilesOptions = {}): Pipeline<WholeFile> {
  checkOptions('wholeFiles', options, { interleave: INTERLEAVE });
  const patterns = toPatterns('wholeFiles', files);
  return new Pipeline(async (context) => {
    const { files: found, fingerprint } = await findFileSet(patterns, context);
    const paths = digestOf(found.map(({ path }) => path));
    return {
      fingerprint: { source: 'wholeFiles', ...fingerprint, paths },
      fresh: true,
      endless: false,
      open: (pass, state) => openFiles(found, pass, state),
    };
  });
}

/** The files are dealt out here, since a partition can read ahead only if it knows its next ones. */
function openFiles(all: DataFile[], pass: Pass, state: unknown): Cursor<WholeFile> {
  const files = inOrder(all, pass).filter((_, place) => place % pass.partitions === pass.partition);
  const ahead = new LookAhead({
    count: files.length,
    budget: files.some(({ remote }) => remote) ? aheadBytes(pass) : LOCAL_AHEAD_BYTES,
    bytesOf: (index) => files[index].size,
    start: (index, signal) => readWhole(files[index], signal),
  });
  let begun = 0;
  async function* read(index: number, given?: true): AsyncGenerator<[WholeFile, true], void> {
    if (given) return;
    const row = await ahead.take(index);
    begun = index + 1;
    yield [row, true];
  }
  pass.watch?.(() => (begun > 0 ? begun / files.length : undefined));
  const source = { name: 'wholeFiles', shards: [...files.keys()], read, width: 1 };
  const cursor = openShards(
    source,
    { ...pass, partition: 0, partitions: 1, shuffle: false },
    state,
  );
  return {
    next: () => cursor.next(),
    state: () => cursor.state(),
    close: async () => void (await Promise.all([cursor.close(), ahead.close()])),
  };
}

async function readWhole(file: DataFile, signal: AbortSignal): Promise<WholeFile> {
  const { location, path, size } = file;
  checkSize(location, size);
  const bytes = size > 0 ? await file.read(0, size, signal) : Buffer.alloc(0);
  refusePointer(location, bytes);
  const ownsMemory = bytes.length === bytes.buffer.byteLength;
  return { path, bytes: ownsMemory ? new Uint8Array(bytes.buffer) : new Uint8Array(bytes) };
}
