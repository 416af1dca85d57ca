import type { Cursor } from './plan.js';

/** Closes all that were opened, even if one fails to. */
export async function closeAll(cursors: readonly (Cursor<unknown> | undefined)[]): Promise<void> {
  const results = await Promise.allSettled(cursors.map(async (cursor) => cursor?.close()));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
