import { A_BOOLEAN, A_SIGNAL, integer, MILLISECONDS, type Rule } from '../options.js';
import { RANK_RULES, type RankOptions } from '../rank.js';
import type { PartReader } from './storage-reader.js';
import type { PartWriter } from './storage-writer.js';

export interface CallOptions {
  /** Stops this call at its next stage, or while it waits for other ranks. */
  signal?: AbortSignal;
}

export interface StoreOptions extends RankOptions, CallOptions {
  /** The fewest checkpoints to keep. The default is 3. */
  keep?: number;
  /** A store that only reads fences nobody and waits for no other rank. The default is false. */
  readOnly?: boolean;
  /** How long a rank waits for the others in `open` and `save`. The default is ten minutes. */
  rankTimeoutMs?: number;
  writer?: PartWriter;
  reader?: PartReader;
}

function having(...methods: string[]): Rule {
  return [
    `an object with the methods ${methods.join(', ')}`,
    (value) => methods.every((method) => typeof Object(value)[method] === 'function'),
  ];
}

const [storageWords, isStorage] = having('get', 'put', 'putIfAbsent', 'list', 'delete');

export const A_LOCATION: Rule = [
  `a path, a URL or ${storageWords}`,
  (value) => typeof value === 'string' || value instanceof URL || isStorage(value),
];

export const CALL_RULES = { signal: A_SIGNAL };

export const STORE_RULES = {
  ...RANK_RULES,
  ...CALL_RULES,
  keep: integer(1),
  readOnly: A_BOOLEAN,
  rankTimeoutMs: MILLISECONDS,
  writer: having('prepare', 'prepareStorage', 'writeBytes', 'writeTensors', 'finish'),
  reader: having('readMetadata', 'readBytes', 'readTensors'),
};
