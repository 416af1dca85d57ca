export interface Counts {
  passed: number;
  failed: number;
}

/**
 * Counts the rows that pass and the rows that fail alone. A `process` that skips what it has done
 * before takes an old row even in an outage, so only new rows show that there is none.
 */
export class Trend implements Counts {
  passed = 0;
  failed = 0;

  /** Gives a function that tells the counts from now on. */
  mark(): () => Counts {
    const { passed, failed } = this;
    return () => ({ passed: this.passed - passed, failed: this.failed - failed });
  }
}

/** Some rows pass in an outage too, such as empty ones. It is taken to be under one in five. */
const FAILED_PER_PASSED = 4;

export function rulesOutOutage({ passed, failed }: Counts): boolean {
  return passed >= 8 + failed / FAILED_PER_PASSED;
}

export function suggestsOutage({ passed, failed }: Counts): boolean {
  return failed >= 12 && failed > FAILED_PER_PASSED * passed;
}
