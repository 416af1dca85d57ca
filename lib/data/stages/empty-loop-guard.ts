import { DogearError } from '../../errors.js';
import type { Cursor } from '../plan.js';
import { roundsOf, type StagedPlan } from './stage.js';

/** So many that a filter which keeps rows by chance is not taken for one that keeps none. */
const ROWS_PER_CHECK = 100_000;

/** Stops a stage that would search for ever, since it makes nothing of an input that repeats. */
export class EmptyLoopGuard {
  #rows = 0;
  /** The input's rounds at the first check. */
  #since: number[] = [];

  constructor(
    private readonly stage: string,
    private readonly plan: StagedPlan<unknown>,
    private readonly input: Pick<Cursor<unknown>, 'state'>,
  ) {}

  /** Is told of each row of the input whether anything came of it. */
  note(fruitful: boolean): void {
    if (fruitful) this.#rows = 0;
    else if (++this.#rows % ROWS_PER_CHECK === 0 && this.plan.endless) this.#check();
  }

  #check(): void {
    const rounds = roundsOf(this.plan, this.input.state());
    if (this.#rows === ROWS_PER_CHECK || rounds.length !== this.#since.length) this.#since = rounds;
    if (rounds.some((round, i) => round < this.#since[i] + 2)) return;
    const problem =
      `${this.stage} has made nothing of the last ${this.#rows} rows, which hold a whole round ` +
      "of its partition's data, so it would search for ever.";
    const advice = 'Check what it is given, or put it before repeat() to let such a partition end.';
    throw new DogearError('NO_ROWS', `${problem} ${advice}`);
  }
}
