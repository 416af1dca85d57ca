/** Stored loader states hold what comes from here in their fingerprints, so it may never change. */
import { createHash, type Hash } from 'node:crypto';
import { builtInKindOf, isObject, type PlainObject } from '../state/values.js';

/** A short string or a finite number as it is, so that an error can show it, and else its digest. */
export function summaryOf(value: unknown): unknown {
  const isShort = typeof value === 'string' ? value.length <= 80 : Number.isFinite(value);
  return isShort ? value : { digest: digestOf(value) };
}

/** A short hash of plain data, to which the order of an object's keys means nothing. */
export function digestOf(data: unknown): string {
  const hash = createHash('sha256');
  // Text is hashed in pieces, since a call for each of a million paths would take seconds.
  let text = '';
  function flush(): Hash {
    hash.update(text);
    text = '';
    return hash;
  }
  function add(value: unknown): void {
    if (text.length > 2 ** 16) flush();
    if (!isObject(value)) {
      text += `${typeof value} ${typeof value === 'string' ? JSON.stringify(value) : value};`;
      return;
    }
    const kind = builtInKindOf(value);
    text += `${kind}(`;
    if (ArrayBuffer.isView(value) || kind === 'ArrayBuffer') {
      const { buffer = value, byteOffset, byteLength } = value as ArrayBufferView;
      text += `${byteLength};`;
      flush().update(new Uint8Array(buffer as ArrayBuffer, byteOffset, byteLength));
    } else if (kind === 'Date') {
      add((value as Date).getTime());
    } else if (kind === 'Object') {
      for (const key of Object.keys(value).sort()) add([key, (value as PlainObject)[key]]);
    } else {
      for (const item of value as Iterable<unknown>) add(item);
    }
    text += ')';
  }
  add(data);
  return flush().digest('hex').slice(0, 16);
}
