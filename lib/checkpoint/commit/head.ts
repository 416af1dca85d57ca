import { DogearError, quoteWhole } from '../../errors.js';
import type { Storage } from '../../storage/storage.js';
import { findRecord } from '../../storage/record.js';
import { highest, listFolder, manifestKey, PATTERNS } from './keys.js';
import type { Manifest } from './manifest.js';

/** The newest manifest. */
export interface Head {
  /** 0 where there is none yet. */
  number: number;
  manifest: Manifest;
  /** If so, `manifest` is the one before it. */
  isDamaged: boolean;
}

export async function readHead(storage: Storage): Promise<Head> {
  const findNumber = async (): Promise<number> => highest(await listFolder(storage, 'manifests'));
  for (let number = await findNumber(); ;) {
    const found = await (number > 0 ? readManifest(storage, number) : readEmpty(storage));
    // A listing is not atomic, and what it named may have been collected since.
    const again = await findNumber();
    if (again !== number) number = again;
    else if (found instanceof DogearError) throw found;
    else return found;
  }
}

async function readManifest(storage: Storage, number: number): Promise<Head | DogearError> {
  const manifest = await findRecord<Manifest>(storage, manifestKey(number));
  if (manifest) return { number, manifest, isDamaged: false };
  const earlier = await findRecord<Manifest>(storage, manifestKey(number - 1));
  if (earlier?.checkpoints.length) return { number, manifest: earlier, isDamaged: true };
  return lost(
    storage,
    `${quoteWhole(manifestKey(number))} is damaged, and no other names a checkpoint`,
  );
}

/** Makes sure that a storage without manifests is new, and not something else or a ruin. */
async function readEmpty(storage: Storage): Promise<Head | DogearError> {
  const keys = await storage.list('');
  if (keys.some((key) => PATTERNS.parts.test(key))) {
    return lost(storage, 'there are parts of checkpoints, but the manifests are gone');
  }
  const isOwn = (key: string): boolean => Object.values(PATTERNS).some((own) => own.test(key));
  const foreign = keys.find((key) => !key.startsWith('.') && !isOwn(key));
  if (foreign !== undefined && !keys.some(isOwn)) {
    const problem = `Expected checkpoints or nothing in ${quoteWhole(storage.url)}; found ${quoteWhole(foreign)}.`;
    return new DogearError('NOT_A_STORE', `${problem} Give the checkpoints a folder of their own.`);
  }
  const manifest = { generation: 0, members: [], checkpoints: [], damaged: new Map() };
  return { number: 0, manifest, isDamaged: false };
}

export function lost(storage: Storage, problem: string, cause?: unknown): DogearError {
  const advice = 'Restore it from a copy, or use an empty folder to start afresh.';
  const message = `No checkpoint in ${quoteWhole(storage.url)} can be loaded: ${problem}. ${advice}`;
  return new DogearError('DAMAGED_CHECKPOINT', message, cause ? { cause } : {});
}
