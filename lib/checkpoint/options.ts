import { A_BOOLEAN, A_SIGNAL, ANYTHING, integer, MILLISECONDS, type Rule } from '../options.js';
import { RANK_RULES, type RankOptions } from '../rank.js';
import type { PartReader } from './storage-reader.js';
import type { PartWriter } from './storage-writer.js';

export interface CallOptions {
  /**
   * Stops this call, and no later one, at its next stage or while it waits for other ranks. By
   * default there is none.
   */
  signal?: AbortSignal;
}

export interface SaveOptions extends CallOptions {
  /**
   * Keeps this checkpoint, whatever `keep` says and across a rollback, until another is saved with
   * the same tag. `load(tag)` gives it. A tag starts with a letter, and has at most 200 characters
   * and no control character. All ranks must give the same. By default there is none. Dogear 0.1
   * refuses a store that has tags.
   */
  tag?: string;
}

/**
 * The options of `CheckpointStore.open`.
 *
 * @example
 * await CheckpointStore.open('runs/7', { keep: 5 });
 */
export interface StoreOptions extends RankOptions, CallOptions {
  /**
   * The fewest checkpoints to keep. The default is 3. Tagged ones and the last of the previous
   * chain are kept as well.
   */
  keep?: number;
  /**
   * With `true`, the store writes nothing, fences no writer and waits for no other rank. The
   * default is `false`.
   */
  readOnly?: boolean;
  /** How long a rank waits for the others in `open` and `save`. The default is ten minutes. */
  rankTimeoutMs?: number;
  /** The default is a `StorageWriter` on the store's own location. */
  writer?: PartWriter;
  /** The default is a `StorageReader` on the store's own location. */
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

export const A_STEP = integer(0);

/** No tag can be taken for a step, so one argument serves for both. */
export const A_TAG: Rule = [
  'a name of at most 200 characters that starts with a letter and has no control character',
  (value) => typeof value === 'string' && /^\p{L}[^\p{Cc}\p{Cs}]{0,199}$/u.test(value),
];

export const TAG_PATH = Object.freeze(['tag']);

export const A_STEP_OR_TAG: Rule = [
  `${A_STEP[0]}, or a tag that starts with a letter,`,
  (value) => A_STEP[1](value) || A_TAG[1](value),
];

export const SAVE_RULES = { ...CALL_RULES, tag: ANYTHING };

export const STORE_RULES = {
  ...RANK_RULES,
  ...CALL_RULES,
  keep: integer(1),
  readOnly: A_BOOLEAN,
  rankTimeoutMs: MILLISECONDS,
  writer: having('prepare', 'prepareStorage', 'writeBytes', 'writeTensors', 'finish'),
  reader: having('readMetadata', 'readBytes', 'readTensors'),
};
