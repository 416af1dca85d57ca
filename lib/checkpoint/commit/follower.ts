import { randomUUID } from 'node:crypto';
import { DogearError, quote } from '../../errors.js';
import { missingRanks, type Meeting } from '../../ranks/meeting.js';
import { poll } from '../../ranks/poll.js';
import type { Committer, Receipt, Save, CommitSettings } from './committer.js';
import { Generation } from './generation.js';
import { readHead, type Head } from './head.js';
import { highest, listFolder, partsFolder } from './keys.js';
import {
  failedSave,
  meetToJoin,
  meetToSave,
  OPENING,
  type Join,
  type SavePlan,
} from './messages.js';

/** The end of the protocol at a rank above 0. It writes its parts where rank 0 expects them. */
export class Follower implements Committer {
  #sequence = 0;

  private constructor(
    readonly settings: CommitSettings,
    readonly generation: Generation,
  ) {}

  /** Asks to join each new generation until one has it. A nonce tells it from an earlier attempt. */
  static async open(settings: CommitSettings, signal?: AbortSignal): Promise<[Follower, Head]> {
    const { storage, rank, worldSize, rankTimeoutMs } = settings;
    const join: Join = { nonce: randomUUID(), worldSize };
    // Posting needs only the generation's number. Its nonce comes with the manifest.
    const meetingOf = (number: number): Meeting =>
      meetToJoin(settings, new Generation(storage, number, ''));
    let asked = 0;
    const head = await poll(rankTimeoutMs, signal, async () => {
      const head = await readHead(storage);
      if (head.manifest.members[rank] === join.nonce) return head;
      if (head.manifest.generation >= asked) asked = 0;
      const newest = highest(await listFolder(storage, 'writers'));
      if (newest <= Math.max(asked, head.manifest.generation)) return undefined;
      await meetingOf(newest).post(rank, join);
      asked = newest;
    });
    if (!head) {
      throw asked ? await meetingOf(asked).explainDelay() : missingRanks(settings, [0], OPENING);
    }
    const { generation, members } = head.manifest;
    const follower = new Follower(settings, new Generation(storage, generation, members[0]));
    await follower.checkFence();
    return [follower, head];
  }

  async commit<Part extends Receipt>(save: Save<Part>): Promise<void> {
    const { rank } = this.settings;
    const id = { generation: this.generation.number, sequence: ++this.#sequence };
    const meeting = meetToSave(this.settings, this.generation, id, save);
    try {
      await save.begin(partsFolder(id), this.generation.nonce, id.sequence);
      // An outcome before this rank's receipt is a failure, which is thrown, or another run's.
      const plan = await meeting.hear<SavePlan>('outcome', 'plan');
      await this.checkFence();
      if (plan.step !== save.step || plan.tag !== save.tag) {
        const problem = `Rank 0 is saving ${nameOf(plan)}, and rank ${rank} ${nameOf(save)}.`;
        throw new DogearError('WRONG_STEP', `${problem} All ranks must save the same steps.`);
      }
      await meeting.post(rank, await save.write(plan.mayBeDelta));
    } catch (error) {
      if (await this.generation.isCurrent()) await meeting.postFault(rank, failedSave(error, rank));
      throw error;
    }
    await meeting.hear('outcome');
  }

  /** Only rank 0 decides what is kept. */
  distrust(): void {}

  checkFence(): Promise<void> {
    return this.generation.checkFence();
  }
}

function nameOf({ step, tag }: { step: number; tag?: string }): string {
  return `step ${step}${tag === undefined ? '' : ` with the tag ${quote(tag)}`}`;
}
