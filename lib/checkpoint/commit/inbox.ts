/** The records that rank 0 needs from every other rank. */
import pMap from 'p-map';
import type { Storage } from '../../storage/storage.js';
import { findRecord } from '../format/record.js';
import type { Settings } from './committer.js';
import type { Generation } from './generation.js';
import { missingRanks, poll } from './messages.js';

interface Gathering<Body, Value> {
  /** What the ranks are waited for, such as "open the store". */
  task: string;
  signal: AbortSignal | undefined;
  keyOf(rank: number): string;
  /** It may refuse one record before the rest have come. */
  accept(body: Body, rank: number): Value;
}

/** Waits for a record from each rank above 0. */
export async function gather<Body, Value>(
  settings: Settings,
  generation: Generation,
  { task, signal, keyOf, accept }: Gathering<Body, Value>,
): Promise<Value[]> {
  const { storage, worldSize, rankTimeoutMs } = settings;
  if (worldSize === 1) return [];
  const inbox = new Inbox<Body>(storage, worldSize, keyOf);
  const values = await poll(rankTimeoutMs, signal, async () => {
    const values = (await inbox.fetch()).map(([rank, body]) => accept(body, rank));
    if (inbox.missing.length === 0) return values;
    await generation.checkFence();
  });
  if (!values) throw missingRanks(settings, inbox.missing, task);
  return values;
}

/** The ranks that rank 0 is waiting for, or if there are none, rank 0. */
export async function findAbsent(
  { storage, worldSize }: Settings,
  keyOf: (rank: number) => string,
): Promise<number[]> {
  const inbox = new Inbox(storage, worldSize, keyOf);
  await inbox.fetch();
  return inbox.missing.length > 0 ? inbox.missing : [0];
}

/** The records that the ranks above 0 have put so far. */
class Inbox<Body> {
  readonly #bodies = new Map<number, Body>();

  constructor(
    readonly storage: Storage,
    readonly worldSize: number,
    readonly keyOf: (rank: number) => string,
  ) {}

  get missing(): number[] {
    const followers = Array.from({ length: this.worldSize - 1 }, (_, index) => index + 1);
    return followers.filter((rank) => !this.#bodies.has(rank));
  }

  /** Looks for those that are missing, and returns all that have come, by ascending rank. */
  async fetch(): Promise<[rank: number, body: Body][]> {
    const look = async (rank: number): Promise<void> => {
      const body = await findRecord<Body>(this.storage, this.keyOf(rank));
      if (body) this.#bodies.set(rank, body);
    };
    await pMap(this.missing, look, { concurrency: 16 });
    return [...this.#bodies].sort(([a], [b]) => a - b);
  }
}
