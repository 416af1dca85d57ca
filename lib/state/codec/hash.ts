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
      let word = Math.imul(view.getInt32(at, true), 0xcc9e2d51 | 0);
      word = Math.imul((word << 15) | (word >>> 17), 0x1b873593);
      low ^= word;
      low = (Math.imul((low << 13) | (low >>> 19), 5) + (0xe6546b64 | 0)) | 0;
      high ^= word;
      high = (Math.imul((high << 13) | (high >>> 19), 5) + (0xe6546b64 | 0)) | 0;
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
}

const lastWord = new DataView(new ArrayBuffer(4));

function avalanche(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
