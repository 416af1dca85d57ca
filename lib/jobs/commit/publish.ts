/** Moves staged files to where users read them. Nothing there is ever replaced or deleted. */
import { checksum } from '../../checkpoint/format/checksum.js';
import { DogearError, quoteWhole, warn } from '../../errors.js';
import type { Storage } from '../../storage/index.js';
import { newLedgerKey } from '../ledger/files.js';
import { asFolder, persist, type Places } from '../places.js';
import { hasBegun, type FileKind, type JobState, type NamedFile } from './job-state.js';
import { stagingFolder } from './staging.js';

const PART = /^(failed\/)?part-(\d{10})\.(jsonl|parquet)$/;

/** The key of the next file of its kind. */
export function nextKey(kind: FileKind, { files, format }: JobState): string {
  if (kind === 'ledger') return newLedgerKey();
  const name = `part-${String(files[kind]).padStart(10, '0')}`;
  return kind === 'failed' ? `failed/${name}.jsonl` : `${name}.${format}`;
}

/** Any number of processes may publish the same file, at any time. */
export async function publish(places: Places, file: NamedFile): Promise<void> {
  const { checkpoint } = places;
  const { kind, staged, key } = file;
  const target = kind === 'ledger' ? places.ledger : places.output;
  const url = quoteWhole(asFolder(target.url) + key);
  const isSound = (bytes: Uint8Array | undefined): bytes is Uint8Array =>
    bytes !== undefined && checksum(staged, bytes) === file.checksum;

  const bytes = await persist(() => checkpoint.get(staged));
  if (!isSound(bytes) || !(await persist(() => target.putIfAbsent(key, bytes)))) {
    const published = await persist(() => target.get(key));
    if (!published) return checkIsGivenUp(checkpoint, file, url);
    if (!isSound(published)) throw outputExists(`${url} holds something else than this job wrote.`);
  }
  await persist(() => checkpoint.delete(staged));
}

/** Its rows count as finished, so only the user may decide to go on without it. */
async function checkIsGivenUp(checkpoint: Storage, file: NamedFile, url: string): Promise<void> {
  const waiver = `${file.staged}.lost`;
  const isLedger = file.kind === 'ledger';
  if (!isLedger && (await persist(() => checkpoint.get(waiver)))) return;
  const at = (key: string): string => quoteWhole(asFolder(checkpoint.url) + key);
  const problem = `${url} is committed but absent, and its copy ${at(file.staged)} is missing or damaged.`;
  const wayOn = isLedger
    ? 'Or start afresh with another checkpoint and output.'
    : `To go on without the rows in it, create an empty file at ${at(waiver)}.`;
  const advice = `If either was moved or has a backup, put it back and run the job again. ${wayOn}`;
  throw new DogearError('DAMAGED_CHECKPOINT', `${problem} ${advice}`);
}

/** Deletes what the generations before this one have staged. */
export async function discardBefore({ checkpoint }: Places, generation: number): Promise<void> {
  for (const key of await persist(() => checkpoint.list('staging/'))) {
    const isEarlier = /^staging\/\d{10}\//.test(key) && key < stagingFolder(generation);
    if (isEarlier) await persist(() => checkpoint.delete(key));
  }
}

/** The visible files of the output, without a checkpoint or ledger that lies inside it. */
export async function listOutput({ checkpoint, output, ledger }: Places): Promise<string[]> {
  const keys = await persist(() => output.list(output === checkpoint ? 'failed/' : ''));
  const root = asFolder(output.url);
  const inside = [checkpoint, ledger]
    .map(({ url }) => asFolder(url))
    .filter((url) => url !== root && url.startsWith(root))
    .map((url) => url.slice(root.length))
    .map((folder) => (root.startsWith('file:') ? decodeURIComponent(folder) : folder));
  return keys.filter((key) => !/^[._]/.test(key) && !inside.some((at) => key.startsWith(at)));
}

/** `keys` must be listed before the checkpoint is read, or a later run's files would seem foreign. */
export function checkOutput(keys: string[], job: JobState, { output }: Places): void {
  for (const key of keys) {
    const [isPart, isFailed, number] = PART.exec(key) ?? [];
    if (isPart ? Number(number) >= job.files[isFailed ? 'failed' : 'results'] : !hasBegun(job)) {
      const url = quoteWhole(asFolder(output.url) + key);
      throw outputExists(`The output has ${url}, of which the checkpoint knows nothing.`);
    }
  }
}

/** `keys` must be listed after recovery. */
export function warnOfMissingOutput(keys: string[], { files }: JobState, places: Places): void {
  const [named, found] = [
    files.results + files.failed,
    keys.filter((key) => PART.test(key)).length,
  ];
  if (found >= named) return;
  const problem = `${quoteWhole(places.output.url)} has ${found} of the job's ${named} files.`;
  warn('OUTPUT_MISSING', `${problem} To make the others again, start with a new checkpoint.`);
}

function outputExists(problem: string): DogearError {
  const advice = 'Use the checkpoint that this output was made with, or an empty output folder.';
  return new DogearError('OUTPUT_EXISTS', `${problem} ${advice}`);
}
