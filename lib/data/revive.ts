/** How a pipeline goes on after its mix had ended, when a resume has added or revived a branch. */
import type { Awaitable, Cursor, END, Pass, Plan } from './plan.js';
import { copyRow } from './row.js';

/** Whether to open again what had ended in this state. No later replay goes back across that. */
export function isRevived(plan: Plan<unknown> | undefined, pass: Pass, state: unknown): boolean {
  if (pass.replaying() || !plan?.revives?.(state)) return false;
  pass.uncertain();
  return true;
}

/**
 * Opens a whole pipeline. In a replay its mix ends where it did before, and the stages take note of
 * that. So if the mix has more rows today, the pipeline is opened anew where the replay stops.
 */
export async function openPlan<Row>(
  plan: Plan<Row>,
  pass: Pass,
  saved: unknown,
): Promise<Cursor<Row>> {
  let isCheckDue = plan.revives !== undefined && pass.replaying();
  let cursor: Cursor<Row> | undefined = await plan.open(pass, saved);
  if (!isCheckDue) return cursor;

  async function check(replayed: Cursor<Row>): Promise<Row | typeof END> {
    isCheckDue = false;
    if (!isRevived(plan, pass, replayed.state())) return replayed.next();
    const state = copyRow(replayed.state());
    cursor = undefined; // Should it fail to open, there is nothing to close.
    await replayed.close();
    cursor = await plan.open(pass, state);
    return cursor.next();
  }
  return {
    next(): Awaitable<Row | typeof END> {
      const current = cursor as Cursor<Row>;
      return isCheckDue && !pass.replaying() ? check(current) : current.next();
    },
    state: () => cursor?.state(),
    close: () => cursor?.close(),
  };
}
