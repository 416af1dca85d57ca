import pMap from 'p-map';
import { decodeRecord, encodeRecord } from '../storage/record.js';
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
  meet<Note, Decision>(
    note: Promise<Note>,
    decide: (notes: Note[]) => Promise<Decision>,
  ): Promise<Decision> {
    return this.#hold(note, async (notes, meeting) => {
      const decision = await decide(notes);
      await meeting.post(DECISION, decision);
      return decision;
    });
  }

  /** As `meet`, with an answer for each rank, so that none has to read what concerns the others. */
  meetEach<Note, Answer>(
    note: Promise<Note>,
    decide: (notes: Note[]) => Promise<Answer[]>,
  ): Promise<Answer> {
    return this.#hold(note, async (notes, meeting) => {
      const [own, ...others] = await decide(notes);
      const post = (answer: Answer, index: number): Promise<void> =>
        meeting.post(answerTo(index + 1), answer);
      await pMap(others, post, { concurrency: 32 });
      return own;
    });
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

  async #hold<Note, Answer>(
    note: Promise<Note>,
    lead: (notes: Note[], meeting: Meeting) => Promise<Answer>,
  ): Promise<Answer> {
    const { storage, rank, worldSize } = this.member;
    const meeting = this.#meetingOf(++this.#round);
    if (worldSize === 1) return lead([await note], meeting);
    try {
      if (rank === 0) {
        const notes = [await note, ...(await meeting.gather<Note>())];
        await storage.deletePrefix(this.#meetingOf(this.#round - 1).folder);
        return await lead(notes, meeting);
      }
      await meeting.post(rank, await note);
    } catch (error) {
      await meeting.postFault(this.#ownName, this.toFault(error));
      throw error;
    }
    return meeting.hear(answerTo(rank), DECISION);
  }
}

const answerTo = (rank: number): string => `answer-${String(rank).padStart(10, '0')}`;
const DECISION = 'decision';
const HURRY = 'hurry';
