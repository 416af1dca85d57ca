/** What ranks tell each other when they open a store, and during a save. */
import { Meeting, toFault, type Fault, type Member } from '../../ranks/meeting.js';
import type { Receipt, Save, CommitSettings } from './committer.js';
import type { Generation } from './generation.js';
import { joinFolder, messagesFolder, type SaveId } from './keys.js';

export interface Join {
  nonce: string;
  worldSize: number;
}

export interface SavePlan {
  step: number;
  tag: string | undefined;
  mayBeDelta: boolean;
}

export const OPENING = 'open the store';

/** Each rank above 0 posts a `Join`. Rank 0 answers in its first manifest. */
export function meetToJoin(
  settings: CommitSettings,
  generation: Generation,
  signal?: AbortSignal,
): Meeting {
  return new Meeting(
    memberOf(settings, generation),
    joinFolder(generation.number),
    OPENING,
    signal,
  );
}

/** Rank 0 posts the `plan`, each other rank its receipt, and then rank 0 the `outcome`. */
export function meetToSave(
  settings: CommitSettings,
  generation: Generation,
  id: SaveId,
  { step, signal }: Save<Receipt>,
): Meeting {
  const member = memberOf(settings, generation);
  return new Meeting(member, messagesFolder(id), `save step ${step}`, signal);
}

export function failedSave(error: unknown, rank: number): Fault {
  return toFault(error, `The save failed on rank ${rank}.`, 'MISSING_RANKS');
}

function memberOf(settings: CommitSettings, generation: Generation): Member {
  const { storage, rank, worldSize, rankTimeoutMs } = settings;
  return { storage, rank, worldSize, rankTimeoutMs, checkFence: () => generation.checkFence() };
}
