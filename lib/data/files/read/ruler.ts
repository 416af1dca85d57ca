/** Measures how far a partition is through its pieces, for an estimate of the rows to come. */
export class Ruler {
  readonly #starts = [0];

  constructor(lengths: number[]) {
    for (const [piece, length] of lengths.entries())
      this.#starts.push(this.#starts[piece] + length);
  }

  get pieces(): number {
    return this.#starts.length - 1;
  }

  /** The fractions of all pieces that lie before two places in one of them. */
  span(piece: number, from: number, to: number): [number, number] {
    const starts = this.#starts;
    const at = (place: number): number =>
      Math.min(starts[piece] + place, starts[piece + 1]) / starts[starts.length - 1];
    return [at(from), at(to)];
  }
}
