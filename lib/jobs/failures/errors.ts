/** Reads what a call has thrown, which may be any value. */
import { isError } from '../../data/origin.js';
import { describe, DogearError, quoteWhole } from '../../errors.js';

type Summary = { name?: string; message: string } & Record<string, unknown>;

/** The names of fields that may hold credentials. */
const PRIVATE = /header|auth|cookie|secret|password|credential|(key|token)$|^stack$/i;

/** An error's name, message and scalar fields. Nothing nested is kept, so no headers are. */
export function summarize(error: unknown): Summary {
  if (typeof error === 'string') return { message: error };
  const { name, message, code, status, ...fields } = Object(error) as Record<string, unknown>;
  const plain = Object.entries({ code, status, ...fields }).filter(
    ([key, value]) => ['string', 'number', 'boolean'].includes(typeof value) && !PRIVATE.test(key),
  );
  return {
    ...(isError(error) && { name: String(name) }),
    message: typeof message === 'string' ? message : describe(error),
    ...Object.fromEntries(plain),
  };
}

/** The start of an error's message, fit to stand in another. */
export function quoteError(error: unknown): string {
  return quoteWhole(summarize(error).message.slice(0, 300));
}

/** The service asks for fewer calls. */
export function isRateLimit(error: unknown): boolean {
  return statusesOf(error).includes(429) || retryAfterMs(error) !== undefined;
}

/** Only an error without an HTTP status is judged by its words, which may quote the row. */
export function mayBeRateLimit(error: unknown): boolean {
  if (isRateLimit(error)) return true;
  const hasStatus = statusesOf(error).some((status) => status >= 100 && status < 600);
  return !hasStatus && /rate.?limit|too many requests/i.test(summarize(error).message);
}

/** How long the error's `headers` ask to wait. OpenAI adds a finer header to the standard one. */
export function retryAfterMs(error: unknown): number | undefined {
  const { headers } = Object(error) as { headers?: unknown };
  const [millis, text] = ['retry-after-ms', 'retry-after'].map((name) => headerOf(headers, name));
  const isNumber = (value: string): boolean => /^\d+(\.\d+)?$/.test(value);
  if (isNumber(millis)) return Number(millis);
  if (isNumber(text)) return 1000 * Number(text);
  const date = /^[a-z]/i.test(text) ? Date.parse(text) : NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - Date.now());
}

export function tooManyFailures(cause: unknown, explanation: string): DogearError {
  const message = `A call failed with ${quoteError(cause)}. ${explanation}`;
  return new DogearError('TOO_MANY_FAILURES', message, { cause });
}

function statusesOf(error: unknown): number[] {
  const { status, statusCode, code } = Object(error) as Record<string, unknown>;
  return [status, statusCode, code].filter((value) => typeof value === 'number');
}

function headerOf(headers: unknown, name: string): string {
  const value =
    typeof (headers as Headers | undefined)?.get === 'function'
      ? (headers as Headers).get(name)
      : Object.entries(Object(headers)).find(([key]) => key.toLowerCase() === name)?.[1];
  return String(value ?? '').trim();
}
