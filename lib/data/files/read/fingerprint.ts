/** Stored loader states hold these fingerprints, so what is sampled may never change. */
import { createHash } from 'node:crypto';
import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../../errors.js';
import { AT_ONCE, changed, FileCache, REMOTE_AT_ONCE, TouchedFile } from '../file.js';
import type { Compression, DataFile } from '../file.js';
import type { FoundFile } from '../locate/find.js';
import { compressionOf } from './kind.js';

/** A file is hashed whole if it is within its even share of this many bytes. */
const WHOLE_BYTES = 16 * 2 ** 20;
/** The others share this many samples, and each has at least its two ends sampled. */
const SAMPLES = 64;
const SAMPLE_BYTES = 16 * 2 ** 10;

interface Sample {
  readonly digest: string;
  readonly compression: Compression | undefined;
}

export interface SampledFile extends FoundFile, Sample {}

const samples = new FileCache<Sample>();

export function sampleFiles(files: FoundFile[]): Promise<SampledFile[]> {
  const count = Math.max(2, Math.floor(SAMPLES / files.length));
  const wholeBytes = Math.max(WHOLE_BYTES / files.length, count * SAMPLE_BYTES);
  const withSample = async (file: FoundFile): Promise<SampledFile> => {
    if (file.listed) return { ...file, ...file.listed };
    const parts = file.size <= wholeBytes ? 1 : count;
    const found = await samples.get(file, () => sample(file, parts), parts);
    return { ...file, ...found, read: readerOf(file, parts, found.digest) };
  };
  return pMap(files, withSample, files.some(({ remote }) => remote) ? REMOTE_AT_ONCE : AT_ONCE);
}

/** It depends on the files' order, sizes and sampled bytes, and not on their names or times. */
export function fingerprintOf(files: SampledFile[]): object {
  const hash = createHash('sha256');
  for (const { size, digest } of files) hash.update(`${size} ${digest}\n`);
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  return { files: files.length, bytes, content: hash.digest('hex').slice(0, 16) };
}

/**
 * Goes on reading a file that was touched, as by `chmod`, if its samples are as they were. For one
 * that may have been written to, only the hash of all of it will do.
 */
function readerOf(file: DataFile, count: number, digest: string): DataFile['read'] {
  return async (start, end, signal) => {
    for (;;) {
      try {
        return await file.read(start, end, signal);
      } catch (error) {
        if (!(error instanceof TouchedFile)) throw error;
        if (error.mayBeWritten && count > 1) throw doubtful(file.location);
        if ((await sample(error.now, count)).digest !== digest) throw changed(file.location);
        file = error.now;
      }
    }
  };
}

function doubtful(location: string): DogearError {
  const problem =
    `${quoteWhole(location)} may have changed while it was being read: it has its old size and ` +
    'time of modification, but was replaced, written to or given attributes.';
  const advice = 'If only a command such as chmod -R or chown -R has passed over it, resume.';
  return new DogearError('WRONG_DATA', `${problem} ${advice}`);
}

async function sample(file: DataFile, count: number): Promise<Sample> {
  const length = count === 1 ? file.size : SAMPLE_BYTES;
  const starts = Array.from({ length: count }, (_, i) =>
    Math.floor(((file.size - length) * i) / Math.max(1, count - 1)),
  );
  const parts = file.stream
    ? await pickFrom(file.stream(0), starts, length)
    : await pMap(starts, (start) => file.read(start, start + length), REMOTE_AT_ONCE);
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part);
  return { digest: hash.digest('base64'), compression: compressionOf(parts[0]) };
}

/** Takes all samples in one pass. */
async function pickFrom(
  chunks: AsyncIterable<Buffer>,
  starts: number[],
  length: number,
): Promise<Buffer[]> {
  const parts = starts.map(() => Buffer.alloc(length));
  let offset = 0;
  for await (const chunk of chunks) {
    for (const [i, start] of starts.entries()) {
      if (start >= offset + chunk.length || start + length <= offset) continue;
      chunk.copy(parts[i], Math.max(0, offset - start), Math.max(0, start - offset));
    }
    offset += chunk.length;
  }
  return parts;
}
