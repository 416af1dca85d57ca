import { withOrigin } from '../../data/origin.js';
import { Feed, type PortionLimits } from './feed.js';
import type { Fingerprints } from '../position/fingerprints.js';
import type { LoaderState } from '../position/loader-state.js';
import type { News, Start } from '../messages.js';
import type { Partition } from '../position/partition.js';
import type { LoaderSettings } from '../settings.js';
import type { Warnings } from '../warnings.js';
import type { Pool } from '../workers/pool.js';

/** How large a chunk of cheap rows grows, and how large those of all partitions do together. */
const CHUNK = { rows: 512, bytes: 2 ** 20 };
const ALL_CHUNKS = { rows: 8 * CHUNK.rows, bytes: 8 * CHUNK.bytes };

/** Keeps partitions fed with rows from workers, and never far ahead of the consumer. */
export class Supply {
  readonly #portion: PortionLimits;
  readonly #terms: Pick<
    Start,
    'partitions' | 'leastRows' | 'chunkBytes' | 'deltaPerOrder' | 'isWatched'
  >;

  constructor(
    readonly settings: LoaderSettings,
    readonly pool: Pool,
    readonly warnings: Warnings,
    readonly fingerprints: Fingerprints,
    { partitions, positions: { length: hosted } }: LoaderState,
  ) {
    const { batchSize, prefetch, timeoutMs } = settings;
    const workers = Math.max(1, Math.min(settings.workers, hosted));
    // A worker has two portions on order, so that it works on one while the other is on its way.
    const least = Math.ceil(((prefetch ?? 2) * batchSize * workers) / hosted / 2);
    const most = Math.ceil(Math.min(CHUNK.rows, ALL_CHUNKS.rows / hosted));
    this.#portion = { least, most: prefetch === undefined ? most : least };
    const chunkBytes = Math.min(CHUNK.bytes, ALL_CHUNKS.bytes / hosted);
    this.#terms = {
      partitions,
      leastRows: least,
      chunkBytes,
      deltaPerOrder: prefetch !== undefined,
      isWatched: timeoutMs !== undefined,
    };
  }

  /** Starts those of the partitions that do not run yet. */
  open(partitions: readonly Partition[]): void {
    for (const partition of partitions) {
      if (!partition.feed && !partition.ended) this.#open(partition);
    }
  }

  /** Resolves when the partition's worker has news. The other partitions read in the meantime. */
  waitFor(awaited: Partition, partitions: readonly Partition[]): Promise<void> {
    // An inline worker may answer before `post` returns, so the wait has to start first.
    const news = this.pool.waitFor(this.#workerOf(awaited));
    try {
      this.open(partitions);
      if (!awaited.feed) this.#open(awaited);
    } catch (error) {
      this.pool.wake();
      throw error;
    }
    this.#ask(partitions, this.settings.workers > 0 ? 2 : 1);
    return news;
  }

  /** Without workers, nothing is read while the consumer has a batch. */
  readAhead(partitions: readonly Partition[]): void {
    if (this.settings.workers > 0) this.#ask(partitions, 2);
  }

  #ask(partitions: readonly Partition[], portions: number): void {
    for (const { feed, drawn } of partitions) feed?.ask(drawn, portions);
  }

  #workerOf({ id }: Partition): number {
    return Math.floor(id / this.settings.worldSize) % Math.max(1, this.settings.workers);
  }

  #open(partition: Partition): void {
    const { id, post } = this.pool.connect(this.#workerOf(partition), {
      onNews: (news) => feed.isRunning && this.#hear(news, feed, partition),
      onLoss: () => feed.isRunning && (feed.fault = 'lost'),
    });
    const feed = (partition.feed = new Feed(id, partition.given, this.#portion, post));
    const earlier = this.fingerprints.unconfirmedBefore(partition.epoch);
    const latest = this.fingerprints.latest(partition.epoch)?.fingerprint;
    const start = { ...partition.start(), ...this.#terms, earlier, latest };
    post({ type: 'open', feed: id, start });
  }

  #hear(news: News, feed: Feed, { id, epoch }: Partition): void {
    if (news.type === 'chunk') feed.add(news);
    else if (news.type === 'ended') [feed.endsAt, feed.lastChanges] = [feed.received, news.changes];
    else if (news.type === 'failed')
      feed.fault = { error: withOrigin(news.error, 'partition', id) };
    else if (news.type === 'warning') this.warnings.once(news.code, news.message);
    else if (news.type === 'began') this.warnings.onFirstRows(epoch, id, news.checksum);
    else {
      try {
        const { fingerprint } = news;
        const changes = this.fingerprints.confirm({ epoch: news.epoch, fingerprint });
        this.warnings.onData(this.settings, fingerprint, changes);
        feed.opened = news.epoch === epoch;
      } catch (error) {
        feed.fault = { error: withOrigin(error, 'partition', id) };
      }
    }
  }
}
