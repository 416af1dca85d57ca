/** How ranks meet: each puts messages in one folder of a storage, and polls for the others'. */
import pMap from 'p-map';
import { findRecord, putRecord } from '../storage/record.js';
import { DogearError, type ErrorCode } from '../errors.js';
import type { Storage } from '../storage/storage.js';
import { findAwaited, poll } from './poll.js';

/** One rank, and what it shares with the others. */
export interface Member {
  storage: Storage;
  rank: number;
  worldSize: number;
  /** How long it waits for another. */
  rankTimeoutMs: number;
  /** Throws once a later run has taken the storage over, since waiting is then in vain. */
  checkFence(): Promise<void>;
}

/** What other ranks may know of an error. */
export interface Fault {
  code: ErrorCode;
  message: string;
}

type Message<Value> = { value: Value } | Fault;

/**
 * Rank 0 posts under names, and each other rank under its number. A failure posted in a message's
 * place is thrown by whoever waits for that message. A lone rank makes no call to the storage.
 */
export class Meeting {
  constructor(
    readonly member: Member,
    /** Ends with a slash, and serves no other meeting. */
    readonly folder: string,
    readonly task: string,
    readonly signal?: AbortSignal,
  ) {}

  async post(name: string | number, value: unknown): Promise<void> {
    await this.#put(name, { value });
  }

  /** Spares the other ranks their wait. If this fails too, they time out. */
  async postFault(name: string | number, fault: Fault): Promise<void> {
    await this.#put(name, fault).catch(() => {});
  }

  /** Waits for a message of rank 0, and gives the first of the named ones that has come. */
  async hear<Value>(...names: string[]): Promise<Value> {
    const message = await this.#wait(async () => {
      for (const name of names) {
        const found = await findAwaited<Message<Value>>(this.member.storage, this.folder + name);
        if (found) return found;
      }
    });
    if (message) return unwrap(message);
    throw await this.explainDelay();
  }

  /**
   * Waits for the message of each rank above 0, and gives them by ascending rank. `check` may refuse
   * one before the rest have come.
   */
  async gather<Value>(check?: (value: Value, rank: number) => void): Promise<Value[]> {
    const { storage, worldSize } = this.member;
    if (worldSize === 1) return [];
    const messages = new Map<number, Message<Value>>();
    const fetch = async (rank: number): Promise<void> => {
      const message = await findRecord<Message<Value>>(storage, this.folder + rank);
      if (message) messages.set(rank, message);
    };
    const values = await this.#wait(async () => {
      const news = (await this.#present()).filter((rank) => !messages.has(rank));
      await pMap(news, fetch, { concurrency: 16 });
      const ordered = [...messages].sort(([a], [b]) => a - b);
      for (const [rank, message] of ordered) {
        const value = unwrap(message);
        check?.(value, rank);
      }
      return messages.size === worldSize - 1 ? ordered.map(([, each]) => unwrap(each)) : undefined;
    });
    if (values) return values;
    const absent = this.#followers.filter((rank) => !messages.has(rank));
    throw missingRanks(this.member, absent, this.task);
  }

  /** Why rank 0 has not answered this rank: it waits for others, or else is absent itself. */
  async explainDelay(): Promise<DogearError> {
    const present = new Set(await this.#present());
    // Until this rank has posted, it is rank 0 that the others wait for too.
    const absent = present.has(this.member.rank)
      ? this.#followers.filter((rank) => !present.has(rank))
      : [];
    return missingRanks(this.member, absent.length > 0 ? absent : [0], this.task);
  }

  get #followers(): number[] {
    return Array.from({ length: this.member.worldSize - 1 }, (_, index) => index + 1);
  }

  /** The ranks above 0 that have posted. One listing serves all, and no read can fail. */
  async #present(): Promise<number[]> {
    const keys = new Set(await this.member.storage.list(this.folder));
    return this.#followers.filter((rank) => keys.has(this.folder + rank));
  }

  #wait<Found>(look: () => Promise<Found | undefined>): Promise<Found | undefined> {
    return poll(this.member.rankTimeoutMs, this.signal, async () => {
      const found = await look();
      if (found === undefined) await this.member.checkFence();
      return found;
    });
  }

  async #put(name: string | number, message: Message<unknown>): Promise<void> {
    if (this.member.worldSize > 1)
      await putRecord(this.member.storage, this.folder + name, message);
  }
}

/** The message of someone else's error may hold a secret, so only its place is told, by `code`. */
export function toFault(error: unknown, place: string, code: ErrorCode): Fault {
  return error instanceof DogearError
    ? { code: error.code, message: `${place} ${error.message}` }
    : { code, message: `${place} See its error.` };
}

export function missingRanks(
  { rank, worldSize, rankTimeoutMs }: Pick<Member, 'rank' | 'worldSize' | 'rankTimeoutMs'>,
  ranks: number[],
  task: string,
): DogearError {
  const names = `${ranks.length > 1 ? 'ranks' : 'rank'} ${ranks.join(', ')}`;
  const problem = `Rank ${rank} of ${worldSize} waited ${rankTimeoutMs} ms for ${names} to ${task}.`;
  const advice = 'All ranks must make the same calls. Restart them all, or raise rankTimeoutMs.';
  return new DogearError('MISSING_RANKS', `${problem} ${advice}`);
}

function unwrap<Value>(message: Message<Value>): Value {
  if ('value' in message) return message.value;
  throw new DogearError(message.code, message.message);
}
