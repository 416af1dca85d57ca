import { TextDecoder } from 'node:util';
import type { Rule } from '../../../options.js';

const BYTE_ORDER_MARKS = { efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };

/** Where a character's second byte may look like a backslash, these are the first bytes. */
const FIRST_BYTES: Record<string, RegExp> = {
  shift_jis: /[\x81-\x9f\xe0-\xfc]/,
  big5: /[\x81-\xfe]/,
  gbk: /[\x81-\xfe]/,
  gb18030: /[\x81-\xfe]/,
};

export const AN_ENCODING: Rule = [
  'the name of an encoding, such as "windows-1252"',
  (name) => {
    try {
      // This one has modes, so that its bytes cannot be read from the middle.
      return typeof name === 'string' && new TextDecoder(name).encoding !== 'iso-2022-jp';
    } catch {
      return false;
    }
  },
];

export class Encoding {
  readonly name: string;
  /** The length of the byte-order mark. */
  readonly start: number;
  /** The bytes in a code unit. */
  readonly unit: number;
  /** Matches a unit that makes one character with the next, even if that looks like ASCII. */
  readonly firstOfTwo: RegExp | undefined;
  readonly #decoder: TextDecoder;

  /** A byte-order mark at the start of `head` overrules `name`. */
  constructor(head: Buffer, name = 'utf-8') {
    const magic = head.toString('hex', 0, 3);
    const mark = Object.entries(BYTE_ORDER_MARKS).find(([bytes]) => magic.startsWith(bytes));
    this.#decoder = new TextDecoder(mark?.[1] ?? name, { fatal: true });
    this.name = this.#decoder.encoding;
    this.start = mark ? mark[0].length / 2 : 0;
    this.unit = this.name.startsWith('utf-16') ? 2 : 1;
    this.firstOfTwo = FIRST_BYTES[this.name];
    // Until a decoder has streamed, Node 20 takes windows-1252 for Latin-1, and so loses "€", and it
    // is half as fast on UTF-8 that is not ASCII.
    this.#decoder.decode(Buffer.alloc(0), { stream: true });
  }

  /** Throws on bytes that the encoding does not allow. */
  decode(bytes: Buffer): string {
    return this.#decoder.decode(bytes);
  }

  /** One character for each code unit: line ends and quotes are found here, at exact offsets. */
  units(bytes: Buffer): string {
    if (this.unit === 1) return bytes.toString('latin1');
    const pairs = bytes.subarray(0, bytes.length & ~1);
    return (this.name === 'utf-16be' ? Buffer.from(pairs).swap16() : pairs).toString('utf16le');
  }
}
