/** Stored loader states hold these fingerprints, so what is sampled may never change. */
import { createHash } from 'node:crypto';
import pMap from 'p-map';
import { AT_ONCE, FileCache, type DataFile } from '../file.js';

/** A file is hashed whole if it is within its even share of this many bytes. */
const WHOLE_BYTES = 16 * 2 ** 20;
/** The others share this many samples, and each has at least its two ends sampled. */
const SAMPLES = 64;
const SAMPLE_BYTES = 16 * 2 ** 10;

export interface SampledFile extends DataFile {
  readonly digest: string;
  /** Its first bytes in hexadecimal, which tell what kind of file it is. */
  readonly magic: string;
}

const samples = new FileCache<Pick<SampledFile, 'digest' | 'magic'>>();

export function sampleFiles(files: DataFile[]): Promise<SampledFile[]> {
  const count = Math.max(2, Math.floor(SAMPLES / files.length));
  const wholeBytes = Math.max(WHOLE_BYTES / files.length, count * SAMPLE_BYTES);
  const withSample = async (file: DataFile): Promise<SampledFile> => {
    const parts = file.size <= wholeBytes ? 1 : count;
    return { ...file, ...(await samples.get(file, () => sample(file, parts), parts)) };
  };
  return pMap(files, withSample, AT_ONCE);
}

/** It depends on the files' order, sizes and sampled bytes, and not on their names or times. */
export function fingerprintOf(files: SampledFile[]): object {
  const hash = createHash('sha256');
  for (const { size, digest } of files) hash.update(`${size} ${digest}\n`);
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  return { files: files.length, bytes, content: hash.digest('hex').slice(0, 16) };
}

async function sample(file: DataFile, count: number): Promise<{ digest: string; magic: string }> {
  const length = count === 1 ? file.size : SAMPLE_BYTES;
  const starts = Array.from({ length: count }, (_, i) =>
    Math.floor(((file.size - length) * i) / Math.max(1, count - 1)),
  );
  const parts = await pMap(starts, (start) => file.read(start, start + length), AT_ONCE);
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part);
  return { digest: hash.digest('base64'), magic: parts[0].toString('hex', 0, 10) };
}
