import { decodeRecord, encodeRecord } from '../checkpoint/format/record.js';
import { Meeting, toFault, type Fault, type Member } from './meeting.js';
import { hasCome } from './poll.js';

/** The ranks of one run of a job, which meet again and again. A lone rank writes nothing. */
export class Team {
  #round = 0;

  constructor(
    readonly member: Member,
    /** Ends with a slash, and serves no other run. */
    readonly folder: string,
  ) {}

  /**
   * Each rank brings a note when it is ready, and all get what rank 0 makes of the notes. If a note
   * or the decision fails, all throw.
   */
  async meet<Note, Decision>(
    note: Promise<Note>,
    decide: (notes: Note[]) => Promise<Decision>,
  ): Promise<Decision> {
    const { storage, rank, worldSize } = this.member;
    if (worldSize === 1) return decide([await note]);
    const meeting = this.#meetingOf(++this.#round);
    if (rank > 0) {
      await this.#post(meeting, note);
      return meeting.hear(DECISION);
    }
    const lead = async (): Promise<Decision> => {
      const notes = [await note, ...(await meeting.gather<Note>())];
      await storage.deletePrefix(this.#meetingOf(this.#round - 1).folder);
      return decide(notes);
    };
    return this.#post(meeting, lead());
  }

  /** Spares the others their wait at the next meeting. If this fails too, they time out. */
  leave(error: unknown): Promise<void> {
    return this.#next.postFault(this.#ownName, this.toFault(error));
  }

  /** Asks the others to come to the next meeting now. */
  hurry(): Promise<void> {
    return this.#next.post(HURRY, true);
  }

  async isHurried(): Promise<boolean> {
    return this.member.worldSize > 1 && hasCome(this.member.storage, this.#next.folder + HURRY);
  }

  /** Gives each rank the value of the first that calls it. */
  async agree<Value>(name: string, proposal: Value): Promise<Value> {
    const { storage, worldSize } = this.member;
    if (worldSize === 1) return proposal;
    const key = this.folder + name;
    await storage.putIfAbsent(key, encodeRecord(key, proposal));
    return decodeRecord(key, await storage.get(key));
  }

  toFault(error: unknown): Fault {
    return toFault(error, `The job failed on rank ${this.member.rank}.`, 'RANK_FAILED');
  }

  get #ownName(): string | number {
    return this.member.rank === 0 ? DECISION : this.member.rank;
  }

  get #next(): Meeting {
    return this.#meetingOf(this.#round + 1);
  }

  #meetingOf(round: number): Meeting {
    return new Meeting(this.member, `${this.folder}meetings/${round}/`, 'join a commit');
  }

  async #post<Value>(meeting: Meeting, work: Promise<Value>): Promise<Value> {
    const value = await work.catch(async (error) => {
      await meeting.postFault(this.#ownName, this.toFault(error));
      throw error;
    });
    await meeting.post(this.#ownName, value);
    return value;
  }
}

const DECISION = 'decision';
const HURRY = 'hurry';
