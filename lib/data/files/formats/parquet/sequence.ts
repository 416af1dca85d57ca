/**
 * Values by their index. Most are made only when their row is asked for, so that they die young:
 * making those of a whole row group at once took a fifth of the time in the garbage collector.
 */
import { isAscii, isUtf8 } from 'node:buffer';

/** Arrays are sequences too. */
export interface Sequence {
  readonly length: number;
  at(index: number): unknown;
}

export function toArray(values: Sequence): unknown[] {
  const array = new Array<unknown>(values.length);
  for (let i = 0; i < array.length; i++) array[i] = values.at(i);
  return array;
}

/** Several sequences, end to end. */
export class Joined implements Sequence {
  readonly length: number;
  readonly #starts = [0];
  /** The part that was used last, which the next index mostly lies in too. */
  #part = 0;

  constructor(private readonly parts: Sequence[]) {
    for (const [i, { length }] of parts.entries()) this.#starts.push(this.#starts[i] + length);
    this.length = this.#starts[parts.length];
  }

  at(index: number): unknown {
    const starts = this.#starts;
    if (index < starts[this.#part] || index >= starts[this.#part + 1]) {
      let low = 0;
      for (let high = this.parts.length - 1; low < high;) {
        const middle = (low + high + 1) >> 1;
        if (starts[middle] <= index) low = middle;
        else high = middle - 1;
      }
      this.#part = low;
    }
    return this.parts[this.#part].at(index - starts[this.#part]);
  }
}

/** Once it has streamed, a decoder is twice as fast as `toString` on text that is not ASCII. */
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
decoder.decode(new Uint8Array(), { stream: true });

/** Below this, choosing a decoder costs more than it saves. */
const SHORT_BYTES = 128;

/** Strings that lie end to end, each after its length. It takes `bytes` over, and checks all at once. */
export class PlainStrings implements Sequence {
  /** Where each string's length lay, and where the last string ends. */
  readonly #bounds: Uint32Array;
  readonly #isAscii: boolean;

  constructor(
    private readonly bytes: Buffer,
    readonly length: number,
  ) {
    if (4 * length > bytes.length) throw new Error('a page has too many strings');
    this.#bounds = new Uint32Array(length + 1);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let end = 0;
    for (let i = 0; i < length; i++) {
      const start = end;
      end += 4 + view.getUint32(start, true);
      if (end > bytes.length) throw new Error('a string runs past its page');
      // With zeros between the strings, the page is valid text just when each of them is.
      view.setUint32(start, 0);
      this.#bounds[i + 1] = end;
    }
    const text = bytes.subarray(0, end);
    this.#isAscii = isAscii(text);
    if (!this.#isAscii && !isUtf8(text)) throw new Error('a string is not valid utf-8');
  }

  at(index: number): string {
    const start = this.#bounds[index] + 4;
    const end = this.#bounds[index + 1];
    if (this.#isAscii) return this.bytes.toString('latin1', start, end);
    if (end - start < SHORT_BYTES) return this.bytes.toString('utf8', start, end);
    const text = this.bytes.subarray(start, end);
    return isAscii(text) ? text.toString('latin1') : decoder.decode(text);
  }
}
