import type { Cursor, Pass, Plan } from '../plan.js';
import { keyOf } from '../stages/stage.js';

/** One of a mix's pipelines, opened. */
interface Branch<Row> {
  index: number;
  input: Cursor<Row>;
}

/** Opens all or none. Each gets a key of its own, so that equal pipelines draw differently. */
export async function openBranches<Row>(
  plans: Plan<Row>[],
  indexes: number[],
  pass: Pass,
  states: Record<number, unknown> = {},
): Promise<Branch<Row>[]> {
  const branches: Branch<Row>[] = [];
  try {
    for (const index of indexes) {
      const own = { ...pass, key: keyOf(pass, 'branch', index), watch: undefined };
      branches.push({ index, input: await plans[index].open(own, states[index]) });
    }
    return branches;
  } catch (error) {
    await Promise.allSettled([closeBranches(branches)]);
    throw error;
  }
}

/** Closes all, even if one fails to. */
export async function closeBranches(branches: Branch<unknown>[]): Promise<void> {
  const results = await Promise.allSettled(branches.map(async ({ input }) => input.close()));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
