/**
 * Tar archives in the ustar, GNU and pax forms. tar-stream makes a stream of each member, which
 * costs more than all else for small ones, and does not notice an archive that is cut between two.
 */
import { checkSize } from './size.js';

export interface TarMember {
  name: string;
  /** A link, a device and a sparse file are `'special'`: their content is not in `bytes`. */
  kind: 'file' | 'folder' | 'special';
  /** Memory of its own. */
  bytes: Uint8Array;
  /** The offset at which the next member's headers begin. */
  end: number;
}

const BLOCK_BYTES = 512;
/** Where a header's fields start and end. */
const NAME = [0, 100] as const;
const SIZE = [124, 136] as const;
const CHECKSUM = [148, 156] as const;
const PREFIX = [345, 500] as const;
const TYPE = 156;
const MAGIC = [257, 263] as const;

const KINDS: Record<string, TarMember['kind']> = {
  ...{ '\0': 'file', 0: 'file', 7: 'file' },
  ...{ 5: 'folder', D: 'folder' },
};
/** Links, devices, folders and pipes have no content, whatever size they give. */
const WITHOUT_CONTENT = '123456';
/** These describe the next member, or the whole archive. */
const DESCRIPTIONS = 'LKxXgV';

/** Takes an archive's bytes in chunks of any size, from the start of any member on. */
export class TarParser {
  readonly #block = Buffer.alloc(BLOCK_BYTES);
  /** What is being filled: the block for a header, or else the content of `#header`. */
  #target: Uint8Array = this.#block;
  #filled = 0;
  #padding = 0;
  #header = { name: '', type: '' };
  /** What descriptions have said of the next member, under the names that pax has for it. */
  #described: Map<string, string> | undefined;
  #zeroBlocks = 0;

  constructor(
    private readonly location: string,
    private offset: number,
  ) {}

  /** Gives the members that end in this chunk. It throws on damage. */
  *push(chunk: Buffer): Generator<TarMember, void> {
    for (let at = 0; ;) {
      const skipped = Math.min(this.#padding, chunk.length - at);
      this.#padding -= skipped;
      at += skipped;
      const length = Math.min(this.#target.length - this.#filled, chunk.length - at);
      this.#target.set(chunk.subarray(at, (at += length)), this.#filled);
      if ((this.#filled += length) < this.#target.length) return;
      this.#filled = 0;
      const member = this.#target === this.#block ? this.#takeHeader() : this.#takeContent();
      if (member) yield member;
    }
  }

  /** Only the zeros at its end show that an archive was not cut between two members. */
  end(): void {
    if (this.#zeroBlocks === 0 || this.#filled > 0) throw new Error('it has no end mark');
  }

  #takeHeader(): undefined {
    const block = this.#block;
    this.offset += BLOCK_BYTES;
    let sum = 0;
    for (let i = 0; i < BLOCK_BYTES; i++) sum += block[i];
    if (sum === 0 && !this.#described) return void this.#zeroBlocks++;
    // Another archive may follow the two blocks that end this one.
    if (this.#zeroBlocks === 1) throw new Error('a header is blank');
    this.#zeroBlocks = 0;
    // The checksum counts its own place as spaces.
    for (let i = CHECKSUM[0]; i < CHECKSUM[1]; i++) sum += 32 - block[i];
    if (sum !== numberIn(block, CHECKSUM)) throw new Error('a header does not match its checksum');

    const type = String.fromCharCode(block[TYPE]);
    const described = DESCRIPTIONS.includes(type) ? undefined : this.#described;
    const name = described?.get('path') || nameIn(block);
    const stated = Number(described?.get('size') || numberIn(block, SIZE));
    if (!(Number.isInteger(stated) && stated >= 0)) throw new Error('a header has no size');
    const size = WITHOUT_CONTENT.includes(type) ? 0 : stated;
    checkSize(`${this.location}/${name}`, size);
    this.#header = { name, type };
    // All of it is written before it is given, so a large one need not be zeroed.
    this.#target =
      size > 2 ** 14 ? new Uint8Array(Buffer.allocUnsafeSlow(size).buffer) : new Uint8Array(size);
  }

  #takeContent(): TarMember | undefined {
    const bytes = this.#target;
    const { name, type } = this.#header;
    this.#target = this.#block;
    this.#padding = -bytes.length & (BLOCK_BYTES - 1);
    this.offset += bytes.length + this.#padding;
    if (DESCRIPTIONS.includes(type)) return void this.#describe(type, Buffer.from(bytes.buffer));

    const keys = [...(this.#described?.keys() ?? [])];
    this.#described = undefined;
    const isSparse = keys.some((key) => key.startsWith('GNU.sparse.'));
    const kind = name.endsWith('/') ? 'folder' : isSparse ? undefined : KINDS[type];
    return { name, kind: kind ?? 'special', bytes, end: this.offset };
  }

  #describe(type: string, content: Buffer): void {
    if (!'LxX'.includes(type)) return;
    const described = (this.#described ??= new Map());
    if (type === 'L') return void described.set('path', textIn(content, [0, content.length]));
    // Each record is its own length, a space, key=value and a newline.
    for (let at = 0, end; at < content.length; at = end) {
      const space = content.indexOf(' ', at);
      end = at + Number(content.toString('latin1', at, space));
      const equals = content.indexOf('=', space);
      if (!(at < space && space < equals && equals < end && content[end - 1] === 10)) {
        throw new Error('a pax header is malformed');
      }
      const key = content.toString('utf8', space + 1, equals);
      described.set(key, content.toString('utf8', equals + 1, end - 1));
    }
  }
}

type Field = readonly [start: number, end: number];

/** Only ustar and pax split a long name in two. GNU keeps other things where the first part lies. */
function nameIn(block: Buffer): string {
  const name = textIn(block, NAME);
  const hasPrefix = block[PREFIX[0]] !== 0 && textIn(block, MAGIC) === 'ustar';
  return hasPrefix ? `${textIn(block, PREFIX)}/${name}` : name;
}

function textIn(bytes: Buffer, [start, end]: Field): string {
  let stop = start;
  while (stop < end && bytes[stop] !== 0) stop++;
  return bytes.toString('utf8', start, stop);
}

/** Octal digits among spaces and zero bytes, or after the byte 0x80 a binary number. */
function numberIn(block: Buffer, [start, end]: Field): number {
  const isBinary = block[start] === 0x80;
  let value = 0;
  for (let at = start + Number(isBinary); at < end; at++) {
    const byte = block[at];
    if (isBinary) value = 256 * value + byte;
    else if (byte >= 0x30 && byte <= 0x37) value = 8 * value + byte - 0x30;
    else if (byte !== 0 && byte !== 0x20) return NaN;
  }
  return value;
}
