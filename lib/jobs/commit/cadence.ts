import type { Team } from '../../ranks/team.js';
import { Condition } from '../condition.js';

/** How often a rank looks whether another wants a commit before its time. */
const LISTEN_MS = 500;

/** Says when a rank is to come to the next commit. That is made once all have come. */
export class Cadence {
  readonly #changed = new Condition();
  #lastAt = Date.now();

  constructor(
    readonly team: Team,
    readonly commitEveryMs: number,
  ) {}

  /** Has a wait ask again whether this rank is ready. */
  readonly wake = (): void => this.#changed.notify();

  /** Waits until it is time, or this rank is ready sooner, or another is in a hurry. */
  async wait(isReady: () => boolean): Promise<void> {
    const longestWait = this.team.member.worldSize > 1 ? LISTEN_MS : Infinity;
    // The clock may have been set back.
    const timeLeft = (): number => this.commitEveryMs - Math.abs(Date.now() - this.#lastAt);
    do {
      await this.#changed.until(isReady, Math.max(0, Math.min(timeLeft(), longestWait)));
    } while (!isReady() && timeLeft() > 0 && !(await this.team.isHurried()));
    this.#lastAt = Date.now();
  }
}
