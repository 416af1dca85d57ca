/** Spaces out work that may wait, such as taking a state, so that it gets only a part of the time. */
export class Pace {
  #due = 0;

  /** After the work, it rests for `restPerWork` times as long as that took, or `leastMillis`. */
  constructor(
    private readonly restPerWork: number,
    private readonly leastMillis = 0,
  ) {}

  get isDue(): boolean {
    return performance.now() >= this.#due;
  }

  /** Is told when the work ends, with the `performance.now()` at which it began. */
  restAfter(started: number): void {
    const now = performance.now();
    this.#due = now + Math.max(this.leastMillis, this.restPerWork * (now - started));
  }
}
