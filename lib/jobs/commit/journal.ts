import type { Generation } from '../../checkpoint/commit/generation.js';
import { CheckpointStore } from '../../checkpoint/index.js';
import type { Storage } from '../../storage/index.js';
import type { Settings } from '../options.js';
import { VERSION, type Bookmark, type JobState, type RankState } from './job-state.js';

/** A job's checkpoints. All ranks make the same calls. */
export class Journal {
  private constructor(
    readonly store: CheckpointStore,
    readonly rank: number,
    private step: number,
  ) {}

  /** Fences any other copy of the job, and gives what each rank saved last. */
  static async open(
    storage: Storage,
    { rank, worldSize, rankTimeoutMs, signal }: Settings,
  ): Promise<[Journal, RankState[] | undefined]> {
    const store = await CheckpointStore.open(storage, { rank, worldSize, rankTimeoutMs, signal });
    const saved = await store.loadAll<RankState>();
    return [new Journal(store, rank, saved?.step ?? 0), saved?.states];
  }

  get generation(): Generation {
    return this.store.generation as Generation;
  }

  async save(job: JobState, bookmark: Bookmark | null, signal?: AbortSignal): Promise<void> {
    const state: RankState = { jobVersion: VERSION, job: this.rank === 0 ? job : null, bookmark };
    await this.store.save(++this.step, state, { signal });
  }

  /**
   * Saves two checkpoints that share no file. Only then may the files that they name be published:
   * else one damaged file could take the job back to before rows that are already in the output.
   */
  async saveTwice(job: JobState, bookmark: Bookmark | null, signal?: AbortSignal): Promise<void> {
    await this.save(job, bookmark, signal);
    this.store.endChain();
    await this.save(job, bookmark, signal);
  }

  /** Tells the ranks that wait for this one in a save that it will not come. */
  async giveUpSave(): Promise<void> {
    await this.store.save(this.step, null, { signal: AbortSignal.abort() }).catch(() => {});
  }
}
