import { DogearError } from '../errors.js';
import { captureIfRemote, CaptureReader } from '../state/snapshots.js';
import { copy, Trail } from '../state/values.js';
import type { CommitSettings, Save } from './commit/committer.js';
import type { PartMetadata } from './metadata.js';
import { Baseline, type Difference } from './part/baseline.js';
import {
  encodeDelta,
  encodeFold,
  encodeSteps,
  encodeWhole,
  type Part,
  type PartAddress,
} from './part/encode.js';
import { Links } from './part/links.js';
import { costOfValue, PART_COST } from './part/load-cost.js';
import { costOfStep, Sections, type PartOperation } from './part/sections.js';
import { resolveStandIns, type Cleared, type PlacedRevision, type Resolved } from './stand-ins.js';
import type { PartWriter } from './storage-writer.js';

/** A state as it was at the call of `save`. */
export interface PendingState {
  /** Brings the baseline up to the state's plain data. It is called at the save's turn. */
  take(): Captured | Promise<Captured>;
  /** Lets go of the tensors that are still on a GPU, whether or not they were taken. */
  release?(): void;
}

interface Captured {
  baseline: Baseline;
  /** There is none where there was no baseline before. */
  difference: Difference | undefined;
  revisions: PlacedRevision[];
}

/**
 * What a delta may weigh, and a chain may cost a load, however small the state. Rank 0 decides for
 * all, and that its own state is small says little about the others.
 */
const ALLOWANCE = {
  alone: { bytes: 0, cost: 9 * PART_COST },
  amongRanks: { bytes: 64 * 1024, cost: 100 * PART_COST },
};

/** Captures one rank's states, and writes them through a `StorageWriter`. */
export class Saver {
  #baseline: Baseline | undefined;
  #sections = new Sections();
  #links: Links | undefined;
  #cleared: Cleared | undefined;
  readonly #reader = new CaptureReader();

  constructor(
    readonly writer: PartWriter,
    readonly settings: CommitSettings,
  ) {}

  /**
   * Takes what is needed of a state, so that the caller may change it. Of its plain data that is a
   * whole copy while earlier work may still use the baseline, and otherwise only what changed.
   * Tensors on a GPU stay there until the save's turn, when only what changed is read back.
   */
  capture(state: unknown, isIdle: boolean): PendingState {
    const resolved = resolveStandIns(state, this.#cleared);
    try {
      return this.#capturePlain(resolved, isIdle);
    } catch (error) {
      const isUnsupported = error instanceof DogearError && error.code === 'UNSUPPORTED_VALUE';
      if (!isUnsupported || !resolved.hasSkipped) throw error;
      // It may be a stand-in that the search passed over. A baseline that was in use is spoilt.
      if (isIdle) this.forget();
      return this.#capturePlain(resolveStandIns(state), isIdle);
    }
  }

  #capturePlain({ plain, revisions, cleared }: Resolved, isIdle: boolean): PendingState {
    this.#cleared = cleared;
    const remote = captureIfRemote(plain);
    if (remote) {
      const advance = (): Captured => {
        const difference = this.#baseline?.advanceByDiff(remote.state);
        this.#baseline ??= new Baseline(copy(remote.state, new Trail()));
        return { baseline: this.#baseline, difference, revisions };
      };
      return {
        take: () => this.#reader.read(remote, () => this.#baseline?.root, advance),
        release: () => remote.release(),
      };
    }
    const advance = (next: unknown): Captured => {
      this.#reader.clear();
      const difference = this.#baseline?.advance(next);
      return { baseline: (this.#baseline ??= new Baseline(next)), difference, revisions };
    };
    if (this.#baseline && isIdle) {
      const captured = advance(plain);
      return { take: () => captured };
    }
    const own = copy(plain, new Trail());
    return { take: () => advance(own) };
  }

  /** Frees the baselines, so that the next part is whole. It must follow any save that fails. */
  forget(): void {
    this.#baseline = this.#links = undefined;
    this.#sections = new Sections();
    this.#reader.clear();
  }

  toSave(step: number, capture: PendingState, signal: AbortSignal | undefined): Save<PartMetadata> {
    const { rank, worldSize } = this.settings;
    let place: PartAddress;
    let captured: Captured;
    let delta: Part | undefined;
    return {
      step,
      signal,
      begin: async (folder, nonce, sequence) => {
        signal?.throwIfAborted();
        place = { folder, nonce, rank, sequence };
        captured = await capture.take();
        delta = this.#toDelta(captured, place);
        return delta !== undefined;
      },
      prepare: () => this.writer.prepare({ folder: place.folder, step, worldSize }),
      write: (mayBeDelta) =>
        this.#write(mayBeDelta && delta ? delta : this.#toWhole(captured, place)),
      finish: (parts) =>
        this.writer.finish({ folder: place.folder, step, worldSize, nonce: place.nonce, parts }),
    };
  }

  /** Brings the sections up to date. It gives no part where a whole one would be better. */
  #toDelta({ difference, revisions }: Captured, place: PartAddress): Part | undefined {
    const isPlain = this.#sections.isEmpty && revisions.length === 0;
    const ofSections = this.#sections.advance(revisions);
    const links = this.#links;
    if (!difference || !links) return undefined;
    const steps: PartOperation[] = [{ op: 'differ', difference }, ...ofSections];
    const own = encodeDelta(steps, isPlain, place);
    const { bytes } = own.metadata;
    const allowance = this.settings.worldSize > 1 ? ALLOWANCE.amongRanks : ALLOWANCE.alone;
    if (bytes > Math.max(links.base.bytes / 2, allowance.bytes)) return undefined;
    const cost = steps.reduce((sum, step) => sum + costOfStep(step), 0);
    const held = links.mayFold(bytes) ? encodeSteps(steps) : undefined;
    const folded = links.add(place.sequence, cost, held);
    if (!links.isQuickToLoad(allowance.cost)) return undefined;
    const part = folded ? encodeFold(folded, place) : own;
    part.metadata.needs = links.needs;
    return part;
  }

  #toWhole({ baseline }: Captured, place: PartAddress): Part {
    const whole = this.#sections.lendWith(baseline);
    const part = encodeWhole(whole, place);
    const { bytes } = part.metadata;
    this.#links = new Links({ sequence: place.sequence, bytes, cost: costOfValue(whole.state) });
    return part;
  }

  async #write({ structure, tensors, metadata }: Part): Promise<PartMetadata> {
    await this.writer.prepareStorage([structure, ...tensors]);
    const writes = [
      async () => this.writer.writeBytes([structure]),
      async () => this.writer.writeTensors(tensors),
    ].map((start) => start());
    await Promise.allSettled(writes); // Neither may outlast the save, and read a later baseline.
    await Promise.all(writes);
    return metadata;
  }
}
