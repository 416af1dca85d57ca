import { randomUUID } from 'node:crypto';
import { DogearError } from '../../errors.js';
import { findRecord, putRecord } from '../format/record.js';
import type { Committer, Receipt, Save, Settings } from './committer.js';
import { Generation } from './generation.js';
import { readHead, type Head } from './head.js';
import { findAbsent } from './inbox.js';
import { highest, joinKey, listFolder, messageKey, partsFolder, type SaveId } from './keys.js';
import { missingRanks, poll, reportFailure, unwrap } from './messages.js';
import type { Join, Plan, Report } from './messages.js';

/** The end of the protocol at a rank above 0. It writes its parts where rank 0 expects them. */
export class Follower implements Committer {
  #sequence = 0;

  private constructor(
    readonly settings: Settings,
    readonly generation: Generation,
  ) {}

  /** Asks to join each new generation until one has it. A nonce tells it from an earlier attempt. */
  static async open(settings: Settings, signal?: AbortSignal): Promise<[Follower, Head]> {
    const { storage, rank, worldSize, rankTimeoutMs } = settings;
    const join: Join = { nonce: randomUUID(), worldSize };
    let asked = 0;
    const head = await poll(rankTimeoutMs, signal, async () => {
      const head = await readHead(storage);
      if (head.manifest.members[rank] === join.nonce) return head;
      if (head.manifest.generation >= asked) asked = 0;
      const newest = highest(await listFolder(storage, 'writers'));
      if (newest <= Math.max(asked, head.manifest.generation)) return undefined;
      await putRecord(storage, joinKey(newest, rank), join);
      asked = newest;
    });
    if (!head) {
      const absent = asked ? await findAbsent(settings, (rank) => joinKey(asked, rank)) : [0];
      throw missingRanks(settings, absent, 'open the store');
    }
    const { generation, members } = head.manifest;
    const follower = new Follower(settings, new Generation(storage, generation, members[0]));
    await follower.checkFence();
    return [follower, head];
  }

  async commit<Part extends Receipt>(save: Save<Part>): Promise<void> {
    const { storage, rank, rankTimeoutMs } = this.settings;
    const id = { generation: this.generation.number, sequence: ++this.#sequence };
    try {
      save.begin(partsFolder(id), this.generation.nonce);
      const { mayBeDelta } = await this.#awaitPlan(id, save);
      await putRecord(storage, messageKey(id, rank), { value: await save.write(mayBeDelta) });
    } catch (error) {
      if (await this.generation.isCurrent())
        await reportFailure(this.settings, messageKey(id, rank), error);
      throw error;
    }
    if (await poll(rankTimeoutMs, save.signal, () => this.#findOutcome(id))) return;
    const absent = await findAbsent(this.settings, (rank) => messageKey(id, rank));
    throw missingRanks(this.settings, absent, `save step ${save.step}`);
  }

  /** Only rank 0 decides what is kept. */
  distrust(): void {}

  checkFence(): Promise<void> {
    return this.generation.checkFence();
  }

  async #awaitPlan(id: SaveId, { step, signal }: Save<Receipt>): Promise<Plan> {
    const { storage, rank, rankTimeoutMs } = this.settings;
    const plan = await poll(rankTimeoutMs, signal, async () => {
      await this.#findOutcome(id);
      return findRecord<Plan>(storage, messageKey(id, 'plan'));
    });
    if (!plan) throw missingRanks(this.settings, [0], `save step ${step}`);
    if (plan.step === step) return plan;
    const problem = `Rank 0 is saving step ${plan.step}, and rank ${rank} step ${step}.`;
    throw new DogearError('WRONG_STEP', `${problem} All ranks must save the same steps.`);
  }

  /** Throws if the save has failed, or can no longer succeed. */
  async #findOutcome(id: SaveId): Promise<true | undefined> {
    const report = await findRecord<Report<true>>(this.settings.storage, messageKey(id, 'outcome'));
    if (report) return unwrap(report);
    await this.checkFence();
  }
}
