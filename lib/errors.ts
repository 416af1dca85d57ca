/**
 * What went wrong. Codes are stable; messages may be reworded.
 *
 * @example
 * const worthRetrying: ErrorCode[] = ['WORKER_DIED', 'SINK_FAILED'];
 */
export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'CLOSED'
  | 'MISSING_PEER'
  // State
  | 'UNSUPPORTED_VALUE'
  | 'CYCLE'
  | 'TOO_DEEP'
  | 'TOO_LARGE'
  | 'UNTRACKED_WRITE'
  | 'UNREADABLE_TENSOR'
  | 'DEVICE_LOST'
  | 'DELTA_PENDING'
  | 'WRONG_BASE'
  | 'WRONG_WORKER'
  | 'MALFORMED_DELTA'
  | 'DAMAGED_BYTES'
  | 'UNSUPPORTED_VERSION'
  // Datasets and the loader
  | 'INVALID_DATASET'
  | 'DATASET_FAILED'
  | 'WRONG_STATE'
  | 'WRONG_DATA'
  | 'WORKER_DIED'
  | 'NOT_RESUMABLE'
  | 'NO_ROWS'
  // Files
  | 'NO_FILES'
  | 'UNREADABLE_FILE'
  | 'AMBIGUOUS_FILE'
  | 'BROKEN_ROW'
  | 'ROW_TOO_LARGE'
  // Storage
  | 'INVALID_KEY'
  | 'STORAGE_FULL'
  | 'STORAGE_DENIED'
  | 'STORAGE_NOT_FOUND'
  | 'STORAGE_UNSUPPORTED'
  | 'STORAGE_FAILED'
  // Checkpoints
  | 'NOT_A_STORE'
  | 'READ_ONLY'
  | 'FENCED'
  | 'WRONG_STEP'
  | 'WRONG_WORLD_SIZE'
  | 'MISSING_RANKS'
  | 'DAMAGED_CHECKPOINT'
  | 'WRONG_MODEL'
  // Jobs
  | 'MISSING_ID'
  | 'DUPLICATE_ID'
  | 'INVALID_RESULT'
  | 'OUTPUT_EXISTS'
  | 'WRONG_JOB'
  | 'TOO_MANY_FAILURES'
  | 'DAMAGED_LEDGER'
  | 'SUSPECT_OUTPUT'
  | 'NO_PROGRESS'
  | 'CALL_TIMED_OUT'
  | 'SINK_FAILED'
  | 'NOT_IDEMPOTENT'
  | 'EMPTY_INPUT'
  // Clusters
  | 'MISSING_PROGRAM'
  | 'CLUSTER_UNREACHABLE'
  | 'CLUSTER_REFUSED'
  | 'CLUSTER_TOO_SMALL'
  | 'CLUSTER_FAILED'
  | 'RANK_FAILED';

interface Details {
  path?: readonly (string | number)[];
  cause?: unknown;
}

/**
 * Every error that Dogear raises. Tell errors apart by `code`, since messages may be reworded.
 * docs/errors.md lists the codes.
 *
 * @example
 * try {
 *   receiver.applyDelta(delta);
 * } catch (error) {
 *   if (!(error instanceof DogearError && error.code === 'WRONG_BASE')) throw error;
 *   receiver.applyDelta(sender.snapshot());
 * }
 */
export class DogearError extends Error {
  override readonly name = 'DogearError';
  /** What went wrong. It stays the same from release to release. */
  readonly code: ErrorCode;
  /**
   * The keys and positions that lead to the fault in a state, if it lies in one place. For a
   * malformed tag it is `['tag']`.
   */
  readonly path: Details['path'];

  constructor(code: ErrorCode, message: string, details: Details = {}) {
    super(message, details);
    this.code = code;
    this.path = details.path;
  }
}

/** Warnings have stable codes too, by which `--disable-warning` can silence one. */
export function warn(code: Uppercase<string>, message: string, detail?: string): void {
  process.emitWarning(message, { type: 'DogearWarning', code, detail });
}

/** Quotes a user's text for a message: shortened, and with nothing that a terminal would act on. */
export function quote(text: string): string {
  return quoteWhole(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

/** As `quote`, for a path or URL, whose end matters. */
export function quoteWhole(text: string): string {
  return JSON.stringify(text).replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

/** Names a value for a message, without showing what an object holds, or a URL's secrets. */
export function describe(value: unknown): string {
  if (typeof value === 'string') return mayHoldSecrets(value) ? 'a URL' : quote(value);
  if (typeof value === 'function' || typeof value === 'symbol') return `a ${typeof value}`;
  if (typeof value !== 'object' || value === null) return String(value);
  const name: unknown = Object.getPrototypeOf(value)?.constructor?.name;
  return typeof name === 'string' && name ? `an instance of ${quote(name)}` : 'an object';
}

/** Whether a text has a URL with a password, a query or a fragment. */
function mayHoldSecrets(text: string): boolean {
  const start = text.indexOf('://');
  return start >= 0 && /[@?#]/.test(text.slice(start));
}
