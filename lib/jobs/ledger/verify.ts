import { CheckpointStore } from '../../checkpoint/index.js';
import { quoteWhole, warn } from '../../errors.js';
import type { Storage } from '../../storage/index.js';
import type { RankState } from '../commit/job-state.js';
import { folderOf } from '../places.js';
import { readLedger } from './files.js';
import { readVersions } from './job-ledger.js';

export interface LedgerReport {
  ids: number;
  problems: string[];
}

/**
 * Reads every file of the ledger of the job whose checkpoint this is. It gives `undefined` for a
 * store that is no job's, and for a job without ids. `elsewhere` is its ledger, if the job was given one.
 */
export async function verifyLedger(
  checkpoint: Storage,
  elsewhere?: Storage,
): Promise<LedgerReport | undefined> {
  const store = await CheckpointStore.open(checkpoint, { readOnly: true });
  const { jobVersion, job } = Object((await store.loadAll())?.states[0]) as Partial<RankState>;
  if (!jobVersion || !job?.idColumn) return undefined;
  const ledger = elsewhere ?? folderOf(checkpoint, 'ledger/');
  if (!elsewhere && job.files.ledger > 0 && (await ledger.list('')).length === 0) {
    const problem = "The job's ledger is not in its checkpoint, and was not checked.";
    warn('LEDGER_NOT_VERIFIED', `${problem} Name its location with --ledger.`);
    return undefined;
  }
  const problems: string[] = [];
  const onDamage = ({ message }: Error): undefined => void problems.push(message);
  if (job.isVersioned) {
    const isPublished = ({ key }: { key: string }): boolean =>
      !job.pending.some((file) => file.key === key);
    const versions = await readVersions(ledger, job.ledgerFiles.filter(isPublished)).catch(
      onDamage,
    );
    return { ids: versions?.size ?? 0, problems };
  }
  const { size } = await readLedger(ledger, job.idColumn, undefined, onDamage);
  // The ids of the last commit may not have been published yet.
  const finished = job.pending.length > 0 ? 0 : job.rows + job.failed;
  if (problems.length === 0 && size < finished) {
    const problem = `The job has finished ${finished} rows, but ${quoteWhole(ledger.url)} has ${size} ids.`;
    problems.push(`${problem} Restore the files that are gone.`);
  }
  return { ids: size, problems };
}
