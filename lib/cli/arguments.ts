/** The arguments that several commands take. */
import { Argument, InvalidArgumentError } from 'commander';
import { Chain } from '../checkpoint/chain.js';
import { choose } from '../checkpoint/choose.js';
import { readHead } from '../checkpoint/commit/head.js';
import { StorageReader } from '../checkpoint/storage-reader.js';
import { DogearError, quote, quoteWhole } from '../errors.js';
import { openStorage, type Storage } from '../storage/index.js';

export const LOCATION = new Argument('<location>', 'a folder of checkpoints, or its URL');

export function parseCount(text: string): number {
  if (/^\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new InvalidArgumentError('Expected a whole number.');
}

/** Refuses a place where no store was ever opened, so that a typing error does not pass. */
export async function openLocation(location: string): Promise<Storage> {
  const storage = await openStorage(location);
  if ((await readHead(storage)).number > 0) return storage;
  const problem = `Expected checkpoints in ${quoteWhole(storage.url)}; found nothing there.`;
  throw new DogearError('NOT_A_STORE', `${problem} Check the location.`);
}

export interface Selection {
  /** The default is the newest sound one. */
  step?: number;
  /** In place of a step. */
  tag?: string;
  /** The default is all. */
  rank?: number;
}

export interface Selected {
  step: number;
  states: { rank: number; state: unknown }[];
}

export async function loadSelection(
  storage: Storage,
  { step, tag, rank }: Selection,
): Promise<Selected> {
  const choice = await choose(storage, {
    step: tag ?? step,
    read: async (checkpoint) => {
      const { worldSize } = checkpoint;
      if (rank !== undefined && rank >= worldSize) {
        const problem = `Step ${checkpoint.step} has ranks 0 to ${worldSize - 1}; found --rank ${rank}.`;
        throw new DogearError('INVALID_ARGUMENT', problem);
      }
      const chain = await Chain.open(new StorageReader(storage), checkpoint);
      if (rank !== undefined) return [{ rank, state: await chain.readState(rank) }];
      return (await chain.readStates()).map((state, rank) => ({ rank, state }));
    },
  });
  if (choice) return { step: choice.checkpoint.step, states: choice.value };
  const what = tag === undefined ? 'Nothing' : `Nothing with the tag ${quote(tag)}`;
  throw new DogearError('WRONG_STEP', `${what} has been saved in ${quoteWhole(storage.url)} yet.`);
}
