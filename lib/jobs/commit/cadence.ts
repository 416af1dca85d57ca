import type { Bell } from '../bell.js';
import type { Team } from './team.js';

/** How often a rank looks whether another wants a commit before its time. */
const LISTEN_MS = 500;

/** Says when a rank is to come to the next commit. That is made once all have come. */
export class Cadence {
  #lastAt = Date.now();

  constructor(
    readonly team: Team,
    readonly bell: Bell,
  ) {}

  /** Waits until it is time, or this rank is ready sooner, or another is in a hurry. */
  async wait(isReady: () => boolean): Promise<void> {
    const { commitEveryMs, worldSize } = this.team.settings;
    const longestWait = worldSize > 1 ? LISTEN_MS : Infinity;
    // The clock may have been set back.
    const timeLeft = (): number => commitEveryMs - Math.abs(Date.now() - this.#lastAt);
    do {
      await this.bell.until(isReady, Math.max(0, Math.min(timeLeft(), longestWait)));
    } while (!isReady() && timeLeft() > 0 && !(await this.team.isHurried()));
    this.#lastAt = Date.now();
  }
}
