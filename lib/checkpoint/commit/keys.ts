/** Where the protocol keeps what. Numbers are padded, so that listings come in their order. */
import type { Storage } from '../../storage/storage.js';

/** Names one attempt to save: the writer, and how many saves it had been asked for by then. */
export interface SaveId {
  generation: number;
  sequence: number;
}

const pad = (number: number): string => String(number).padStart(10, '0');

export const claimKey = (generation: number): string => `writers/${pad(generation)}`;
export const manifestKey = (number: number): string => `manifests/${pad(number)}`;
export const joinFolder = (generation: number): string => `join/${pad(generation)}/`;
export const partsFolder = ({ generation, sequence }: SaveId): string =>
  `parts/${pad(generation)}/${pad(sequence)}/`;
export const messagesFolder = ({ generation, sequence }: SaveId): string =>
  `messages/${pad(generation)}/${pad(sequence)}/`;

/** Each matches the keys above and no others, and captures their padded numbers. */
export const PATTERNS = {
  writers: /^writers\/(\d{10})$/,
  manifests: /^manifests\/(\d{10})$/,
  join: /^join\/(\d{10})\/\d+$/,
  parts: /^parts\/(\d{10})\/(\d{10})\/[^/]+$/,
  messages: /^messages\/(\d{10})\/(\d{10})\/(?:plan|outcome|\d+)$/,
};

export type KeyFolder = keyof typeof PATTERNS;

export interface Listed {
  key: string;
  numbers: number[];
}

/** The keys in a folder that the protocol could have written, in order. */
export async function listFolder(storage: Storage, folder: KeyFolder): Promise<Listed[]> {
  return (await storage.list(`${folder}/`)).flatMap((key) => {
    const match = PATTERNS[folder].exec(key);
    return match ? [{ key, numbers: match.slice(1).map(Number) }] : [];
  });
}

/** The highest number in a listing, or 0. */
export function highest(listing: Listed[]): number {
  return listing.at(-1)?.numbers[0] ?? 0;
}
