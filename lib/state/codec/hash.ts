/**
 * Two lanes of 32-bit MurmurHash3, seeded 0 and 1, over bytes padded with zeros to whole words.
 * Node's own hashes cost more per call than a small delta does in all, or have only 32 bits.
 */
export class Hash {
  #low = 0;
  #high = 1;
  #length = 0;

  /** Takes the whole words among the first `length` bytes, and returns how many bytes that was. */
  update(view: DataView, length: number): number {
    const end = length - (length % 4);
    let at = 0;
    for (; at + BLOCK <= end; at += BLOCK) this.#takeBlock(view, at);
    let low = this.#low;
    let high = this.#high;
    for (; at < end; at += 4) {
      const word = scramble(view.getInt32(at, true));
      low = mix(low, word);
      high = mix(high, word);
    }
    this.#low = low;
    this.#high = high;
    this.#length += end;
    return end;
  }

  /** Takes the last bytes, which must have 4 more after them. The result has 53 bits. */
  finish(view: DataView, length: number): number {
    const end = this.update(view, length);
    if (end < length) {
      lastWord.setInt32(0, view.getInt32(end, true) & ((1 << (8 * (length - end))) - 1), true);
      this.update(lastWord, 4);
    }
    const high = avalanche(this.#high ^ this.#length) >>> 11;
    return high * 2 ** 32 + (avalanche(this.#low ^ this.#length) >>> 0);
  }

  /** A fast path: four words a turn take a quarter less time. */
  #takeBlock(view: DataView, start: number): void {
    let low = this.#low;
    let high = this.#high;
    for (let at = start; at < start + BLOCK; at += 16) {
      const a = scramble(view.getInt32(at, true));
      const b = scramble(view.getInt32(at + 4, true));
      const c = scramble(view.getInt32(at + 8, true));
      const d = scramble(view.getInt32(at + 12, true));
      low = mix(mix(mix(mix(low, a), b), c), d);
      high = mix(mix(mix(mix(high, a), b), c), d);
    }
    this.#low = low;
    this.#high = high;
  }
}

const BLOCK = 4096;
const lastWord = new DataView(new ArrayBuffer(4));

// As constants these are inlined with no check that they are still the same.
const scramble = (word: number): number => {
  word = Math.imul(word, 0xcc9e2d51 | 0);
  return Math.imul((word << 15) | (word >>> 17), 0x1b873593);
};

const mix = (hash: number, word: number): number => {
  hash ^= word;
  return (Math.imul((hash << 13) | (hash >>> 19), 5) + (0xe6546b64 | 0)) | 0;
};

function avalanche(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
