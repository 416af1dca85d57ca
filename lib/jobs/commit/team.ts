import type { Generation } from '../../checkpoint/commit/generation.js';
import { poll, unwrap, type Report } from '../../checkpoint/commit/messages.js';
import { decodeRecord, encodeRecord, findRecord } from '../../checkpoint/format/record.js';
import { DogearError, type ErrorCode } from '../../errors.js';
import type { Storage } from '../../storage/index.js';
import type { Settings } from '../options.js';
import { persist } from '../places.js';
import { stagingFolder } from './staging.js';

export interface Fault {
  code: ErrorCode;
  message: string;
}

/** How the ranks of one run talk, through the checkpoint's storage. A lone rank writes nothing. */
export class Team {
  readonly folder: string;
  readonly #storage: Storage;
  #round = 0;

  constructor(
    readonly generation: Generation,
    readonly settings: Settings,
  ) {
    this.folder = stagingFolder(generation.number);
    this.#storage = generation.storage;
  }

  /**
   * Each rank brings a note when it is ready, and all get what rank 0 makes of the notes. If a note
   * or the decision fails, all throw.
   */
  async meet<Note, Verdict>(
    note: Promise<Note>,
    decide: (notes: Note[]) => Promise<Verdict>,
  ): Promise<Verdict> {
    const { rank, worldSize } = this.settings;
    if (worldSize === 1) return decide([await note]);
    const folder = this.#folderOf(++this.#round);
    if (rank > 0) {
      await this.#tell(folder + rank, note);
      return this.#hear(`${folder}verdict`, 0);
    }
    const lead = async (): Promise<Verdict> => {
      const notes = [await note];
      for (let from = 1; from < worldSize; from++)
        notes.push(await this.#hear(folder + from, from));
      await persist(() => this.#storage.deletePrefix(this.#folderOf(this.#round - 1)));
      return decide(notes);
    };
    return this.#tell(`${folder}verdict`, lead());
  }

  /** Spares the others their wait at the next meeting. If this fails too, they time out. */
  async leave(error: unknown): Promise<void> {
    const { rank } = this.settings;
    const key = this.#folderOf(this.#round + 1) + (rank === 0 ? 'verdict' : rank);
    await this.#put(key, this.toFault(error)).catch(() => {});
  }

  /** Asks the others to come to the next meeting now. */
  async hurry(): Promise<void> {
    if (this.settings.worldSize > 1) await this.#put(this.#hurryKey, true);
  }

  async isHurried(): Promise<boolean> {
    if (this.settings.worldSize === 1) return false;
    return (await persist(() => this.#storage.get(this.#hurryKey))) !== undefined;
  }

  /** Gives each rank the value of the first that calls it. */
  async agree<Value>(name: string, proposal: Value): Promise<Value> {
    if (this.settings.worldSize === 1) return proposal;
    const key = this.folder + name;
    await persist(() => this.#storage.putIfAbsent(key, encodeRecord(key, proposal)));
    return decodeRecord(key, await persist(() => this.#storage.get(key)));
  }

  /** What the others may know of an error. That of a user's code may hold a secret. */
  toFault(error: unknown): Fault {
    const where = `The job failed on rank ${this.settings.rank}.`;
    return error instanceof DogearError
      ? { code: error.code, message: `${where} ${error.message}` }
      : { code: 'RANK_FAILED', message: `${where} See its error.` };
  }

  get #hurryKey(): string {
    return `${this.#folderOf(this.#round + 1)}hurry`;
  }

  #folderOf(round: number): string {
    return `${this.folder}meetings/${round}/`;
  }

  #put(key: string, body: unknown): Promise<void> {
    return persist(() => this.#storage.put(key, encodeRecord(key, body)));
  }

  async #tell<Value>(key: string, work: Promise<Value>): Promise<Value> {
    const value = await work.catch(async (error) => {
      // If this fails too, the others time out.
      await this.#put(key, this.toFault(error)).catch(() => {});
      throw error;
    });
    await this.#put(key, { value });
    return value;
  }

  async #hear<Value>(key: string, from: number): Promise<Value> {
    const { rank, commitEveryMs, rankTimeoutMs } = this.settings;
    // Rank 0 gives up first, since it knows who is missing.
    const ms = Math.min(commitEveryMs + rankTimeoutMs * (rank === 0 ? 1 : 2), 2 ** 31 - 1);
    const look = async (): Promise<Report<Value> | undefined> => {
      const report = await findRecord<Report<Value>>(this.#storage, key);
      if (!report) await this.generation.checkFence();
      return report;
    };
    const report = await poll(ms, undefined, () => persist(look));
    if (report) return unwrap(report);
    const problem = `Rank ${rank} waited ${ms} ms for rank ${from} to join a commit.`;
    throw new DogearError('MISSING_RANKS', `${problem} Restart all ranks, or raise rankTimeoutMs.`);
  }
}
