import { randomUUID } from 'node:crypto';

/** A name for a storage's own use. No key may have one, and no listing shows it. */
export function temporaryName(): string {
  return `.dogear-${randomUUID()}.tmp`;
}

export function isTemporary(path: string): boolean {
  return /(^|\/)\.dogear-[\da-f-]{36}\.tmp$/.test(path);
}
