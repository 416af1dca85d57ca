import { warn } from '../../errors.js';

const given = new Set<string>();

/** Every partition and epoch reads a file anew, and a thread tells of each `subject` only once. */
export function warnOnce(code: Uppercase<string>, subject: string, message: string): void {
  const key = `${code} ${subject}`;
  if (!given.has(key)) warn(code, message);
  given.add(key);
}
