/** How rank 0 becomes the writer. */
import { DogearError } from '../../errors.js';
import { Appender } from './appender.js';
import type { CommitSettings } from './committer.js';
import { Generation } from './generation.js';
import { readHead, type Head } from './head.js';
import { partsFolder } from './keys.js';
import type { Checkpoint, Manifest } from './manifest.js';
import { meetToJoin, type Join } from './messages.js';

/** Fences earlier writers, and waits for the other ranks. Also returns the head that it copied. */
export async function takeOver(
  settings: CommitSettings,
  signal?: AbortSignal,
): Promise<[Appender, Head]> {
  const { storage } = settings;
  const generation = await Generation.claim(storage, (await readHead(storage)).manifest.generation);
  const members = [generation.nonce, ...(await admit(settings, generation, signal))];
  const appender = new Appender(generation, await readHead(storage));
  const before = await appender.append(async (manifest) => {
    const damaged = await audit(settings, manifest.checkpoints);
    return { ...manifest, generation: generation.number, members, damaged };
  });
  return [appender, before];
}

/** Waits for the other ranks to join, and returns their nonces. */
async function admit(
  settings: CommitSettings,
  generation: Generation,
  signal?: AbortSignal,
): Promise<string[]> {
  const meeting = meetToJoin(settings, generation, signal);
  const joins = await meeting.gather<Join>(({ worldSize }, rank) => {
    if (worldSize === settings.worldSize) return;
    const found = `${settings.worldSize} on rank 0 and ${worldSize} on rank ${rank}`;
    throw new DogearError('WRONG_WORLD_SIZE', `All ranks need one worldSize; found ${found}.`);
  });
  return joins.map(({ nonce }) => nonce);
}

/** Ranks cannot fall back each by itself, so rank 0 looks for the newest sound checkpoint. */
async function audit(
  settings: CommitSettings,
  checkpoints: Checkpoint[],
): Promise<Manifest['damaged']> {
  const damaged = new Map<string, string>();
  for (const checkpoint of settings.worldSize > 1 ? checkpoints.toReversed() : []) {
    const problem = await settings.audit(checkpoint);
    if (problem === undefined) break;
    damaged.set(partsFolder(checkpoint), problem);
  }
  return damaged;
}
