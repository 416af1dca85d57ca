/** Rows that take less than this together are cheap enough for the clock to matter. */
const QUICK_MILLIS = 0.1;

/** Says when a chunk's time is up. Reading the clock costs a twentieth of a cheap row, so it skips some. */
export class Deadline {
  #end: number;
  #lastLook = performance.now();
  #stride = 1;
  #untilLook = 1;

  /** It may notice the end up to `longestStride` rows late, and only when rows turn slow. */
  constructor(
    millis: number,
    readonly longestStride: number,
  ) {
    this.#end = this.#lastLook + millis;
  }

  /** To be asked once after each row. */
  hasPassed(): boolean {
    if (--this.#untilLook > 0) return false;
    const now = performance.now();
    const isQuick = now - this.#lastLook < QUICK_MILLIS;
    this.#untilLook = this.#stride = isQuick ? Math.min(2 * this.#stride, this.longestStride) : 1;
    this.#lastLook = now;
    return now >= this.#end;
  }

  passNow(): void {
    this.#end = this.#untilLook = 0;
  }
}
