import type { Meeting } from '../../ranks/meeting.js';
import type { Appender } from './appender.js';
import { Collector } from './collector.js';
import type { Committer, Receipt, Save, CommitSettings } from './committer.js';
import type { Generation } from './generation.js';
import type { Head } from './head.js';
import { partsFolder, type SaveId } from './keys.js';
import { mayExtend, retain, survivors, type Checkpoint } from './manifest.js';
import { failedSave, meetToSave, type SavePlan } from './messages.js';
import { takeOver } from './takeover.js';

/** Rank 0's end of the protocol. It alone writes manifests, and deletes. */
export class Leader implements Committer {
  readonly generation: Generation;
  readonly #collector: Collector;
  #sequence = 0;
  /** The last save, if it was confirmed. */
  #parent: Checkpoint | undefined;
  /** The size of each folder that it needs, by sequence. */
  #sizes = new Map<number, number>();

  private constructor(
    readonly settings: CommitSettings,
    readonly appender: Appender,
  ) {
    this.generation = appender.generation;
    this.#collector = new Collector(settings);
  }

  /** Also returns the head that it took over. */
  static async open(settings: CommitSettings, signal?: AbortSignal): Promise<[Leader, Head]> {
    const [appender, before] = await takeOver(settings, signal);
    const leader = new Leader(settings, appender);
    await leader.#collect(before);
    return [leader, before];
  }

  async commit<Part extends Receipt>(save: Save<Part>): Promise<void> {
    const { keep } = this.settings;
    const id = { generation: this.generation.number, sequence: ++this.#sequence };
    const meeting = meetToSave(this.settings, this.generation, id, save);
    let checkpoint: Checkpoint | undefined;
    let before: Head;
    try {
      const written = (checkpoint = await this.#write(id, save, meeting));
      before = await this.appender.append(async (manifest) => ({
        ...manifest,
        checkpoints: retain(survivors(manifest, save.step), written, keep),
        damaged: new Map(),
        ...(save.tag && { tags: new Map(manifest.tags).set(save.tag, written) }),
      }));
      await meeting.post('outcome', true);
    } catch (error) {
      this.#parent = undefined;
      const isCurrent = await this.generation.isCurrent();
      await this.#collector.abandon(id, isCurrent && !checkpoint);
      if (isCurrent) await meeting.postFault('outcome', failedSave(error, 0));
      throw error;
    }
    this.#parent = checkpoint;
    await this.#collect(before);
  }

  distrust(checkpoint: Checkpoint, problem: string): void {
    this.appender.head.manifest.damaged.set(partsFolder(checkpoint), problem);
  }

  checkFence(): Promise<void> {
    return this.generation.checkFence();
  }

  /** Has every rank write its part, and returns the checkpoint that a manifest may then name. */
  async #write<Part extends Receipt>(
    id: SaveId,
    save: Save<Part>,
    meeting: Meeting,
  ): Promise<Checkpoint> {
    const { worldSize } = this.settings;
    const { step, tag, signal } = save;
    const { nonce } = this.generation;
    const last = (await save.begin(partsFolder(id), nonce, id.sequence)) ? this.#parent : undefined;
    const parent = last && mayExtend(this.appender.head.manifest, last, step) ? last : undefined;
    const plan: SavePlan = { step, tag, mayBeDelta: parent !== undefined };
    await this.checkFence();
    await save.prepare();
    await meeting.post('plan', plan);
    const own = await save.write(plan.mayBeDelta);
    const parts = [own, ...(await meeting.gather<Part>())];
    signal?.throwIfAborted();
    await save.finish(parts);
    const bytes = parts.reduce((sum, part) => sum + part.bytes, 0);
    const base = parent?.base ?? id.sequence;
    const needed = new Set([base, ...parts.flatMap(({ needs = [] }) => needs)]);
    const earlier = [...this.#sizes].filter(([sequence]) => needed.has(sequence));
    this.#sizes = new Map(earlier).set(id.sequence, bytes);
    const links = [...this.#sizes.keys()];
    return {
      ...id,
      step,
      worldSize,
      nonce,
      base,
      ...(links.length <= id.sequence - base && { links }),
      bytes,
      baseBytes: parent?.baseBytes ?? bytes,
      chainBytes: earlier.reduce((sum, [, size]) => sum + size, bytes),
      savedAt: Date.now(),
    };
  }

  #collect(before: Head): Promise<void> {
    const own = { generation: this.generation.number, sequence: this.#sequence };
    const { number, manifest } = this.appender.head;
    return this.#collector.collect(own, number, [before.manifest, manifest]);
  }
}
