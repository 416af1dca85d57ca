import type { Storage } from '../storage/storage.js';
import { Chain } from './chain.js';
import { isKept } from './choose.js';
import { readHead } from './commit/head.js';
import { listFolder } from './commit/keys.js';
import { findDamage } from './format/checksum.js';
import { decodeRecord } from './format/record.js';
import { StorageReader } from './storage-reader.js';

export interface Verdict {
  /** Each kept checkpoint, with what is wrong with it, if anything. */
  checkpoints: { step: number; problem: string | null }[];
  /** What is wrong with the files that belong to no one checkpoint. */
  problems: string[];
}

/** Loads every rank's state at every kept step. It only reads, and a writer may be at work. */
export async function verify(storage: Storage): Promise<Verdict> {
  const verdict: Verdict = { checkpoints: await checkCheckpoints(storage), problems: [] };
  const manifests = await listFolder(storage, 'manifests');
  const claims = await listFolder(storage, 'writers');
  // Older manifests are garbage, and of older claims only the names count.
  for (const { key } of [...manifests.slice(-2), ...claims.slice(-1)]) {
    const damage = await findDamage(storage.get(key).then((got) => got && decodeRecord(key, got)));
    if (damage) verdict.problems.push(damage.message);
  }
  return verdict;
}

/** Leaves out those that a writer drops meanwhile. If that is all of them, it starts again. */
async function checkCheckpoints(storage: Storage): Promise<Verdict['checkpoints']> {
  const reader = new StorageReader(storage);
  const { checkpoints } = (await readHead(storage)).manifest;
  const checked: Verdict['checkpoints'] = [];
  for (const checkpoint of checkpoints) {
    const damage = await findDamage(Chain.open(reader, checkpoint).then((chain) => chain.check()));
    if (damage && !isKept(await readHead(storage), checkpoint)) continue;
    checked.push({ step: checkpoint.step, problem: damage?.message ?? null });
  }
  return checked.length === 0 && checkpoints.length > 0 ? checkCheckpoints(storage) : checked;
}
