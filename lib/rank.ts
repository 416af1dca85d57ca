import { DogearError, quote } from './errors.js';
import { integer } from './options.js';

export interface RankOptions {
  /** Which of the program's copies this is. The default is `RANK` in the environment, else 0. */
  rank?: number;
  /** How many copies there are. The default is `WORLD_SIZE` in the environment, else 1. */
  worldSize?: number;
}

export const RANK_RULES = { rank: integer(0), worldSize: integer(1) };

/** Fills in what checked options leave out. */
export function readRank(options: RankOptions): Required<RankOptions> {
  const worldSize = options.worldSize ?? readVariable('WORLD_SIZE') ?? 1;
  const rank = options.rank ?? readVariable('RANK');
  const advice = 'Set both the options rank and worldSize, or both RANK and WORLD_SIZE.';
  if (rank === undefined && worldSize > 1) {
    // Were each copy to take itself for rank 0, all would read the same rows.
    refuse(`worldSize is ${worldSize}, but no rank is given. ${advice}`);
  }
  if ((rank ?? 0) >= worldSize) {
    refuse(`rank must be below worldSize; found ${rank ?? 0} and ${worldSize}. ${advice}`);
  }
  return { rank: rank ?? 0, worldSize };
}

function readVariable(name: string): number | undefined {
  const text = process.env[name]?.trim();
  if (!text) return undefined;
  if (!/^\d{1,9}$/.test(text)) refuse(`${name} must be a whole number; found ${quote(text)}.`);
  return Number(text);
}

function refuse(message: string): never {
  throw new DogearError('INVALID_ARGUMENT', message);
}
