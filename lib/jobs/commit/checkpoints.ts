import type { Generation } from '../../checkpoint/commit/generation.js';
import { CheckpointStore } from '../../checkpoint/index.js';
import type { Storage } from '../../storage/index.js';
import type { JobSettings } from '../settings.js';
import { readSaved, VERSION } from './job-state.js';
import type { Bookmark, JobState, RankState, Saved } from './job-state.js';

/** How many checkpoints the store keeps. The manifest before the newest names one more. */
const KEEP = 3;

/** A job's checkpoints. All ranks make the same calls. */
export class Checkpoints {
  private constructor(
    readonly store: CheckpointStore,
    readonly rank: number,
    private step: number,
  ) {}

  /** Fences any other copy of the job, and gives what was saved last. */
  static async open(
    storage: Storage,
    { rank, worldSize, rankTimeoutMs, signal }: JobSettings,
  ): Promise<[Checkpoints, Saved | undefined]> {
    const options = { rank, worldSize, rankTimeoutMs, signal, keep: KEEP };
    const store = await CheckpointStore.open(storage, options);
    const last = await store.loadAll<RankState>();
    return [new Checkpoints(store, rank, last?.step ?? 0), last && readSaved(last.states)];
  }

  /** What was saved last. It writes nothing, and so is safe beside a running job. */
  static async peek(storage: Storage): Promise<Saved | undefined> {
    const store = await CheckpointStore.open(storage, { readOnly: true, rank: 0, worldSize: 1 });
    const last = await store.loadAll<RankState>();
    return last && readSaved(last.states);
  }

  get generation(): Generation {
    return this.store.generation as Generation;
  }

  async save(job: JobState, bookmark: Bookmark, signal?: AbortSignal): Promise<void> {
    const state = { jobVersion: VERSION, job: this.rank === 0 ? job : null, bookmark };
    await this.store.save(++this.step, state, { signal });
  }

  /**
   * Saves two checkpoints that share no file. Only then may the files that they name be published:
   * else one damaged file could take the job back to before rows that are already in the output.
   */
  async saveTwice(job: JobState, bookmark: Bookmark, signal?: AbortSignal): Promise<void> {
    await this.save(job, bookmark, signal);
    this.store.endChain();
    await this.save(job, bookmark, signal);
  }

  /** Saves until no file of an earlier checkpoint is left, since those may hold input rows. */
  async saveOverAll(job: JobState, bookmark: Bookmark): Promise<void> {
    for (let saves = 0; saves <= KEEP; saves++) {
      this.store.endChain();
      await this.save(job, bookmark);
    }
  }

  /** Tells the ranks that wait for this one in a save that it will not come. */
  async giveUpSave(): Promise<void> {
    await this.store.save(this.step, null, { signal: AbortSignal.abort() }).catch(() => {});
  }
}
