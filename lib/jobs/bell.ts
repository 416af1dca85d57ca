/** Wakes the parts of a job that wait for one another. */
export class Bell {
  #waiting: (() => void)[] = [];

  ring(): void {
    for (const wake of this.#waiting.splice(0)) wake();
  }

  /** Resolves once the condition holds, which it asks at each ring, or once the time is up. */
  async until(holds: () => boolean, ms?: number): Promise<void> {
    let isLate = false;
    const giveUp = (): void => {
      isLate = true;
      this.ring();
    };
    const timer = ms === undefined ? undefined : setTimeout(giveUp, ms);
    while (!isLate && !holds()) await new Promise<void>((wake) => this.#waiting.push(wake));
    clearTimeout(timer);
  }
}
