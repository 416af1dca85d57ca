/** A rank's input rows in this run. */
export interface Tally {
  /** Those that gave results. */
  rows: number;
  /** Those that it set aside, and that were not set aside before. */
  failed: number;
  /** Those of `rows` whose results replace those of an earlier version. */
  changed: number;
  /** Those that had been set aside, and no longer are. */
  recovered: number;
  /** Those that the ledger had already, at the same version if it keeps any. */
  known: number;
  /** The broken ones that its sources left out. This count includes earlier runs. */
  skipped: number;
  /** About how many are still to come, or `NaN` if its sources cannot tell. */
  remaining: number;
}

export const NO_ROWS: Tally = {
  rows: 0,
  failed: 0,
  changed: 0,
  recovered: 0,
  known: 0,
  skipped: 0,
  remaining: 0,
};

export function add(a: Tally, b: Tally, sign: 1 | -1 = 1): Tally {
  return {
    rows: a.rows + sign * b.rows,
    failed: a.failed + sign * b.failed,
    changed: a.changed + sign * b.changed,
    recovered: a.recovered + sign * b.recovered,
    known: a.known + sign * b.known,
    skipped: a.skipped + sign * b.skipped,
    remaining: a.remaining + sign * b.remaining,
  };
}
