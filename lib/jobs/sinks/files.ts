/** Output as files in a folder. Nothing there is ever replaced. */
import { checksum } from '../../storage/checksum.js';
import { DogearError, quoteWhole, warn } from '../../errors.js';
import type { Team } from '../../ranks/team.js';
import type { Storage } from '../../storage/index.js';
import { hasBegun, type JobState, type NamedFile } from '../commit/job-state.js';
import { decodeExactly, encodePooled } from '../exact.js';
import { asList } from '../formats/format.js';
import { resultLines } from '../formats/jsonl.js';
import { ParquetFormat } from '../formats/parquet.js';
import { toShape, type Fields } from '../formats/schema.js';
import type { JobSettings } from '../settings.js';
import { asFolder, PART, partName, persist, type Places } from '../places.js';
import { NO_RESULTS } from './none.js';
import type { Output, ResultFormat, StagedCopy, Target } from './output.js';

export class OutputFolder implements Target {
  constructor(
    readonly storage: Storage,
    readonly nextKey: (job: JobState) => string,
  ) {}

  async publish(file: NamedFile, copy: StagedCopy): Promise<boolean> {
    const { storage } = this;
    if (typeof copy !== 'string' && (await persist(() => storage.putIfAbsent(file.key, copy))))
      return true;
    const published = await persist(() => storage.get(file.key));
    if (!published) return false;
    if (checksum(file.staged, published) === file.checksum) return true;
    const url = quoteWhole(this.urlOf(file.key));
    throw outputExists(`${url} holds something else than this job wrote.`);
  }

  urlOf(key: string): string {
    return asFolder(this.storage.url) + key;
  }
}

export class FileOutput extends OutputFolder implements Output {
  constructor(
    storage: Storage,
    readonly settings: JobSettings,
  ) {
    super(storage, ({ files, format }) => `${partName(files.results)}.${format}`);
  }

  formatFor({ format, columns }: JobState, team: Team): ResultFormat {
    if (format !== 'parquet') return format ? jsonResults() : NO_RESULTS;
    const declared = toShape(this.settings.schema ?? {}) as Fields;
    const parquet = columns
      ? new ParquetFormat(columns)
      : new ParquetFormat(declared, (proposal) => team.agree('columns', proposal));
    return {
      isStored: true,
      get columns() {
        return parquet.columns;
      },
      encode: (results) => parquet.encode(asList(results)),
      toFile: (pieces) => parquet.toFile(pieces as never[]),
      // The results as they were returned, since the columns may have to be learnt from them again.
      toLog: encodePooled,
      fromLog: (bytes) => parquet.encode(decodeExactly(bytes) as unknown[]),
    };
  }
}

function jsonResults(): ResultFormat {
  const lines = resultLines();
  return {
    isStored: true,
    encode: (results) => lines.encode(results),
    toFile: (pieces) => lines.toFile(pieces as Uint8Array[]),
    toLog: (_, { data }) => data as Uint8Array,
    fromLog: (data) => ({ data, bytes: data.length }),
  };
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
export function warnOfMissingOutput(keys: string[], job: JobState, places: Places): void {
  const named = (job.format === 'sink' ? 0 : job.files.results) + job.files.failed - job.failedFrom;
  const found = keys.filter((key) => PART.test(key)).length;
  if (found >= named) return;
  const problem = `${quoteWhole(places.output.url)} has ${found} of the job's ${named} files.`;
  warn('OUTPUT_MISSING', `${problem} To make the others again, start with a new checkpoint.`);
}

function outputExists(problem: string): DogearError {
  const advice = 'Use the checkpoint that this output was made with, or an empty output folder.';
  return new DogearError('OUTPUT_EXISTS', `${problem} ${advice}`);
}
