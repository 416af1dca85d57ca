/** Opens a rank's share of the input where the last commit left it. */
import { DogearError, warn } from '../../errors.js';
import { DataLoader, type LoaderState } from '../../loader/index.js';
import { isAtTheEnd, type Saved, type StoredBookmark } from '../commit/job-state.js';
import type { JobSettings } from '../settings.js';

type Position = Pick<StoredBookmark, 'rowsAfter'> & { loader: LoaderState };

/** Gives nothing to a rank for which no partition is left. */
export async function openLoader(
  settings: JobSettings,
  { job, bookmarks: stored }: Saved,
  signal: AbortSignal,
): Promise<DataLoader | undefined> {
  const { rank, loader: options } = settings;
  const bookmarks = stored.flatMap(({ loader, rowsAfter }) =>
    loader ? { loader, rowsAfter } : [],
  );
  const partitions = options.partitions ?? bookmarks[0]?.loader.partitions ?? Infinity;
  const worldSize = Math.min(settings.worldSize, partitions);
  if (rank >= worldSize) {
    const problem = `The job has ${partitions} partition(s), so rank ${rank} stays idle.`;
    warn('IDLE_RANK', `${problem} To add ranks later, start a job with more partitions.`);
    return undefined;
  }
  const hasFinished = bookmarks.length > 0 && stored.every(isAtTheEnd) && job.pending.length === 0;
  if (rank === 0 && hasFinished && !settings.retryFailed) {
    const problem = 'The job had finished before, so its input is not read.';
    warn('ALREADY_FINISHED', `${problem} For new input, use a new checkpoint and output.`);
  }
  const states = [];
  for (const bookmark of bookmarks) {
    const isOwn = bookmark.loader.positions.some(({ partition }) => partition % worldSize === rank);
    states.push(isOwn ? await stateAt(bookmark, settings) : bookmark.loader);
  }
  const loader = new DataLoader({ ...options, rank, worldSize, signal });
  if (states.length > 0) loader.loadStateDict(states);
  return loader;
}

/** Reads on from a state of version 1 as the rank that saved it did, and drops the rows. */
async function stateAt(bookmark: Position, settings: JobSettings): Promise<LoaderState> {
  const { loader: state, rowsAfter } = bookmark;
  if (!rowsAfter) return state;
  const { rank, worldSize } = state;
  const pace = { batchSize: 1, prefetch: undefined, signal: settings.signal };
  const loader = new DataLoader({ ...settings.loader, rank, worldSize, ...pace });
  try {
    loader.loadStateDict(state);
    let rows = 0;
    for await (const { length } of loader) {
      if ((rows += length) === rowsAfter) return loader.stateDict();
    }
    const problem = `The input ends ${rowsAfter - rows} row(s) before the job's last commit.`;
    const advice = 'Restore it, or start afresh with an idColumn, which lets the input change.';
    throw new DogearError('WRONG_DATA', `${problem} ${advice}`);
  } finally {
    await loader.close();
  }
}

/** How many rows an indexed dataset has, over all ranks. */
export function lengthOf({ data }: LoaderState): number | undefined {
  const fingerprint = data.at(-1)?.fingerprint;
  return fingerprint?.kind === 'indexed' ? fingerprint.length : undefined;
}
