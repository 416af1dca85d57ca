import pMap from 'p-map';
import { checksum } from '../../storage/checksum.js';
import { DogearError, quoteWhole } from '../../errors.js';
import { hasCome } from '../../ranks/poll.js';
import { newLedgerKey } from '../ledger/files.js';
import { newVersionsKey } from '../ledger/versions.js';
import {
  asFolder,
  failedKey,
  PART,
  persist,
  spareKey,
  stagingFolder,
  type Places,
} from '../places.js';
import { OutputFolder } from '../sinks/files.js';
import type { Output, StagedCopy, Target } from '../sinks/output.js';
import type { FileKind, JobState, NamedFile, StagedFile } from './job-state.js';

/** Names staged files, moves them to where users read them, and deletes what is no longer needed. */
export class Publisher {
  readonly #targets: Record<FileKind, Target>;

  constructor(
    readonly places: Places,
    readonly output: Output,
    readonly checkFence: () => Promise<void>,
  ) {
    this.#targets = {
      results: output,
      failed: new OutputFolder(places.output, ({ files }) => failedKey(files.failed)),
      ledger: new OutputFolder(places.ledger, (job) =>
        job.isVersioned ? newVersionsKey() : newLedgerKey(),
      ),
    };
  }

  /** Adds the files to those that `job` has pending, and gives them with their keys. */
  name(job: JobState, files: StagedFile[]): NamedFile[] {
    return files.flatMap(({ kind, ...file }) => {
      if (kind === 'known') return [];
      const named = { kind, ...file, key: this.#targets[kind].nextKey(job) };
      job.pending.push(named);
      job.files[kind]++;
      if (kind === 'ledger') job.ledgerFiles.push(named);
      return named;
    });
  }

  /**
   * In order, so that whoever watches the output sees a rank's files come without gaps. Ids go last,
   * since a job that takes the ledger over would skip rows whose results have not come.
   */
  async publish(files: NamedFile[]): Promise<void> {
    const { checkpoint } = this.places;
    const turnOf = ({ kind }: NamedFile): number => Number(kind === 'ledger');
    for (const file of files.toSorted((a, b) => turnOf(a) - turnOf(b))) {
      const copy = await this.#read(file);
      if (await this.#targets[file.kind].publish(file, copy, this.checkFence)) {
        for (const key of copiesOf(file)) await persist(() => checkpoint.delete(key));
      } else await this.#checkIsGivenUp(file);
    }
  }

  /** Deletes the ledger's files that the last commit has merged. It must be published. */
  async discardMerged({ merged }: JobState): Promise<void> {
    await pMap(merged, (key) => persist(() => this.places.ledger.delete(key)), { concurrency: 16 });
  }

  /** Deletes the files of `failed/` that later ones have replaced. Those must be published. */
  async discardReplaced({ failedFrom }: JobState): Promise<void> {
    const { output } = this.places;
    if (failedFrom === 0) return;
    for (const key of await persist(() => output.list('failed/'))) {
      if (PART.test(key) && key < failedKey(failedFrom)) await persist(() => output.delete(key));
    }
  }

  /** Deletes what the generations before this one have staged and logged. */
  async discardBefore(generation: number): Promise<void> {
    const { checkpoint } = this.places;
    for (const key of await persist(() => checkpoint.list('staging/'))) {
      const isEarlier = /^staging\/\d{10}\//.test(key) && key < stagingFolder(generation);
      if (isEarlier) await persist(() => checkpoint.delete(key));
    }
  }

  async #read(file: NamedFile): Promise<StagedCopy> {
    let found: StagedCopy = 'gone';
    for (const key of copiesOf(file)) {
      const bytes = await persist(() => this.places.checkpoint.get(key));
      if (bytes && checksum(file.staged, bytes) === file.checksum) return bytes;
      if (bytes) found = 'damaged';
    }
    return found;
  }

  /** Its rows count as finished, so only the user may decide to go on without it. */
  async #checkIsGivenUp({ kind, key, staged }: NamedFile): Promise<void> {
    const { checkpoint } = this.places;
    const waiver = `${staged}.lost`;
    const isLedger = kind === 'ledger';
    if (!isLedger && (await persist(() => hasCome(checkpoint, waiver)))) return;
    const at = (key: string): string => quoteWhole(asFolder(checkpoint.url) + key);
    const url = quoteWhole(this.#targets[kind].urlOf(key));
    const problem = `${url} is committed but absent, and its copy ${at(staged)} is missing or damaged.`;
    const wayOn = isLedger
      ? 'Or start afresh with another checkpoint and output.'
      : `To go on without the rows in it, create an empty file at ${at(waiver)}.`;
    const advice = `If either was moved or has a backup, put it back and run the job again. ${wayOn}`;
    throw new DogearError('DAMAGED_CHECKPOINT', `${problem} ${advice}`);
  }
}

function copiesOf({ staged, hasSpare }: NamedFile): string[] {
  return hasSpare ? [staged, spareKey(staged)] : [staged];
}
