import type { DogearError } from '../errors.js';
import type { Storage } from '../storage/storage.js';
import { Chain } from './chain.js';
import { isKept } from './choose.js';
import { REVOKED } from './commit/generation.js';
import { readHead, type Head } from './commit/head.js';
import { claimKey, highest, listFolder, manifestKey } from './commit/keys.js';
import { findDamage, foreign } from '../storage/checksum.js';
import { decodeRecord } from '../storage/record.js';
import { StorageReader } from './storage-reader.js';

export interface Verification {
  /** Each kept checkpoint and then each tag's, with what is wrong with it, if anything. */
  checkpoints: { step: number; tag?: string; problem: string | null }[];
  /** What is wrong with the files that belong to no one checkpoint. */
  problems: string[];
}

/** Loads every rank's state at every kept step. It only reads, and a writer may be at work. */
export async function verify(storage: Storage): Promise<Verification> {
  const checkpoints = await checkCheckpoints(storage);
  const head = await readHead(storage);
  const damage = [...(await checkManifests(storage, head)), ...(await checkClaims(storage, head))];
  return { checkpoints, problems: damage.map(({ message }) => message) };
}

/** Leaves out those that a writer drops meanwhile. If that is all of them, it starts again. */
async function checkCheckpoints(storage: Storage): Promise<Verification['checkpoints']> {
  const reader = new StorageReader(storage);
  const { checkpoints, tags = [] } = (await readHead(storage)).manifest;
  const checked: Verification['checkpoints'] = [];
  for (const [tag, checkpoint] of [...checkpoints.map((kept) => ['', kept] as const), ...tags]) {
    const damage = await findDamage(Chain.open(reader, checkpoint).then((chain) => chain.check()));
    if (damage && !isKept(await readHead(storage), checkpoint)) continue;
    checked.push({ step: checkpoint.step, ...(tag && { tag }), problem: damage?.message ?? null });
  }
  return checked.length === 0 && checkpoints.length > 0 ? checkCheckpoints(storage) : checked;
}

/** The head, and the one to fall back on. Older ones are garbage. */
async function checkManifests(storage: Storage, { number }: Head): Promise<DogearError[]> {
  const found: DogearError[] = [];
  for (const wanted of [number - 1, number].filter((one) => one > 0)) {
    const damage = await findDamage(readRecord(storage, manifestKey(wanted)));
    // A writer may have gone on meanwhile, and collected it.
    if (damage && wanted >= (await readHead(storage)).number - 1) found.push(damage);
  }
  return found;
}

/** The claim of the head's writer, and the newest if one came after. None is ever collected. */
async function checkClaims(storage: Storage, { manifest }: Head): Promise<DogearError[]> {
  const { generation, members } = manifest;
  const newest = Math.max(generation, highest(await listFolder(storage, 'writers')));
  const check = async (number: number): Promise<void> => {
    const nonce = await readRecord(storage, claimKey(number));
    if (number === generation && nonce !== members[0] && nonce !== REVOKED)
      throw foreign(claimKey(number));
  };
  const numbers = [...new Set([generation, newest])].filter((number) => number > 0);
  const found = await Promise.all(numbers.map((number) => findDamage(check(number))));
  return found.filter((damage) => damage !== undefined);
}

async function readRecord(storage: Storage, key: string): Promise<unknown> {
  return decodeRecord(key, await storage.get(key));
}
