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
    let low = this.#low;
    let high = this.#high;
    for (let at = 0; at < end; at += 4) {
      const word = view.getInt32(at, true);
      low = round(low, word);
      high = round(high, word);
    }
    this.#low = low;
    this.#high = high;
    this.#length += end;
    return end;
  }

  /** Takes the last bytes. The result has 53 bits, so that a number holds it. */
  finish(view: DataView, length: number): number {
    const end = this.update(view, length);
    if (end < length) {
      let word = 0;
      for (let at = length - 1; at >= end; at--) word = (word << 8) | view.getUint8(at);
      this.#low = round(this.#low, word);
      this.#high = round(this.#high, word);
      this.#length += 4;
    }
    const high = avalanche(this.#high ^ this.#length) >>> 11;
    return high * 2 ** 32 + (avalanche(this.#low ^ this.#length) >>> 0);
  }
}

function round(hash: number, word: number): number {
  word = Math.imul(word, 0xcc9e2d51);
  hash ^= Math.imul((word << 15) | (word >>> 17), 0x1b873593);
  return (Math.imul((hash << 13) | (hash >>> 19), 5) + 0xe6546b64) | 0;
}

function avalanche(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
