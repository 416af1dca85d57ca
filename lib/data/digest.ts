/** Stored loader states hold what comes from here in their fingerprints, so it may never change. */
import { createHash, type Hash } from 'node:crypto';
import { builtInKindOf, isObject, type PlainObject } from '../state/kind.js';

/** A short string or a finite number as it is, so that an error can show it, and else its digest. */
export function summaryOf(value: unknown): unknown {
  const isShort = typeof value === 'string' ? value.length <= 80 : Number.isFinite(value);
  return isShort ? value : { digest: digestOf(value) };
}

/** A short hash of plain data, to which the order of an object's keys means nothing. */
export function digestOf(value: unknown): string {
  const hash = createHash('sha256');
  addTo(hash, value);
  return hash.digest('hex').slice(0, 16);
}

function addTo(hash: Hash, value: unknown): void {
  if (!isObject(value)) {
    hash.update(`${typeof value} ${typeof value === 'string' ? JSON.stringify(value) : value};`);
    return;
  }
  const kind = builtInKindOf(value);
  hash.update(`${kind}(`);
  if (ArrayBuffer.isView(value) || kind === 'ArrayBuffer') {
    const { buffer = value, byteOffset, byteLength } = value as ArrayBufferView;
    hash
      .update(`${byteLength};`)
      .update(new Uint8Array(buffer as ArrayBuffer, byteOffset, byteLength));
  } else if (kind === 'Date') {
    addTo(hash, (value as Date).getTime());
  } else if (kind === 'Object') {
    for (const key of Object.keys(value).sort()) addTo(hash, [key, (value as PlainObject)[key]]);
  } else {
    for (const item of value as Iterable<unknown>) addTo(hash, item);
  }
  hash.update(')');
}
