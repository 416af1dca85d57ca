/** Reads what `process` has thrown, which may be any value. */
import { describe, DogearError, quoteWhole } from '../../errors.js';
import { isError } from '../../loader/packed-error.js';

/** A line of `failed/`. */
export interface Failure {
  row: unknown;
  error: { name?: string; message: string; code?: string | number };
}

export function summarize(error: unknown): Failure['error'] {
  if (typeof error === 'string') return { message: error };
  const { name, message, code } = Object(error) as Record<string, unknown>;
  return {
    name: isError(error) ? String(name) : undefined,
    message: typeof message === 'string' ? message : describe(error),
    code: typeof code === 'string' || typeof code === 'number' ? code : undefined,
  };
}

/** A limit on tokens refuses long rows again and again while short ones pass, as if they were bad. */
export function isRateLimit(error: unknown): boolean {
  const { status, statusCode, code } = Object(error) as Record<string, unknown>;
  const saysSo = /rate.?limit|too many requests/i.test(summarize(error).message);
  return saysSo || [status, statusCode, code].includes(429);
}

export function tooManyFailures(cause: unknown, explanation: string): DogearError {
  const shown = quoteWhole(summarize(cause).message.slice(0, 300));
  const message = `process failed with ${shown}. ${explanation}`;
  return new DogearError('TOO_MANY_FAILURES', message, { cause });
}
