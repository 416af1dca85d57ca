/** What went wrong. Codes are stable; messages may be reworded. */
export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'UNSUPPORTED_VALUE'
  | 'CYCLE'
  | 'TOO_DEEP'
  | 'UNREADABLE_TENSOR'
  | 'WRONG_BASE'
  | 'WRONG_WORKER'
  | 'MALFORMED_DELTA'
  | 'DAMAGED_BYTES'
  | 'UNSUPPORTED_VERSION';

interface Details {
  path?: readonly (string | number)[];
  cause?: unknown;
}

/** Every error that Dogear raises. */
export class DogearError extends Error {
  override readonly name = 'DogearError';
  readonly code: ErrorCode;
  /** Where in the state the fault lies, if it lies in one place. */
  readonly path: Details['path'];

  constructor(code: ErrorCode, message: string, details: Details = {}) {
    super(message, details);
    this.code = code;
    this.path = details.path;
  }
}

/** Quotes a user's text for a message: shortened, and with nothing that a terminal would act on. */
export function quote(text: string): string {
  const short = text.length > 80 ? `${text.slice(0, 80)}…` : text;
  return JSON.stringify(short).replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

/** Names a value for a message, without showing what an object holds. */
export function describe(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'function' || typeof value === 'symbol') return `a ${typeof value}`;
  if (typeof value !== 'object' || value === null) return String(value);
  const name: unknown = Object.getPrototypeOf(value)?.constructor?.name;
  return typeof name === 'string' && name ? `an instance of ${quote(name)}` : 'an object';
}
