export interface Counts {
  passed: number;
  failed: number;
}

export type Recorder = (outcome: keyof Counts, rows: number) => void;

/**
 * Counts the rows that pass and the rows that fail alone. A `process` that skips what it has done
 * before takes an old row even in an outage, so only new rows show that there is none.
 */
export class Trend {
  readonly #watches = new Set<Counts>();

  /** Counts only batches that begin from now on: an earlier call may outlast the service. */
  watch(): Counts & Disposable {
    const counts = {
      passed: 0,
      failed: 0,
      [Symbol.dispose]: () => void this.#watches.delete(counts),
    };
    this.#watches.add(counts);
    return counts;
  }

  /** For a batch that begins. */
  begin(): Recorder {
    const watches = [...this.#watches];
    return (outcome, rows) => watches.forEach((counts) => (counts[outcome] += rows));
  }
}

/** Some rows pass in an outage too, such as empty ones. Both tests allow for one in ten, and chance. */
export function rulesOutOutage({ passed, failed }: Counts): boolean {
  return passed >= 8 + failed / 2;
}

export function suggestsOutage({ passed, failed }: Counts): boolean {
  return failed >= 12 && failed > 4 * passed;
}
