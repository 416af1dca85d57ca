/** A query whose pages change as its rows are used: `WHERE NOT done AND id > cursor LIMIT page`. */
import { defineDataset, from, mix, paged } from 'dogear/data';

/** The slots of `args.control`. A fault strikes when its count of fetches has run down. */
export const [THROW, EXIT] = [0, 1];

/** Each keeps every row of the query. Those that it adds have the id -1. */
export const STAGES = {
  map: (rows) => rows.map(async (id) => id),
  concurrent: (rows) => rows.map(async (id) => id, { concurrency: 5 }),
  filter: (rows) => rows.flatMap((id) => [-2, id]).filter((id) => id !== -2),
  flatMap: (rows) => rows.flatMap((id, random) => (random() < 0.3 ? [-1, id, -1] : [id])),
  shuffle: (rows) => rows.shuffle(9),
  pack: (rows) =>
    rows
      .map((id) => [id, -1])
      .pack(2)
      .map(([id]) => id),
  skipping: (rows) =>
    rows
      .flatMap((id) => [-3, id])
      .map((id) => (id === -3 ? JSON.parse('') : id), { onError: 'skip' }),
  through: (rows) =>
    rows.through({
      name: 'delay',
      init: () => ({ held: [] }),
      *step(id, { held }) {
        if (held.push(id) > 3) yield held.shift();
      },
      flush: ({ held }) => held.splice(0),
    }),
  batch: (rows) => rows.batch(4).flatMap((ids) => ids),
  bucket: (rows) =>
    rows.bucket({ length: (id) => 4 + (id % 3), maxTokens: 20, pool: 8 }).flatMap((ids) => ids),
  namedMix: (rows) =>
    mix({ rows, other: from([-1, -1]) }, { weights: { rows: 3, other: 1 }, until: 'all' }),
  take: (rows) => rows.take(1e6),
  mix: (rows) => mix([from(Array(20).fill(-1)), rows], { until: 'all' }),
};

export default defineDataset(import.meta.url, ({ args: { done, control, page, stages } }) => {
  const query = paged(async (cursor = -1) => {
    if (Atomics.sub(control, THROW, 1) === 1) throw new Error('The connection was lost.');
    if (Atomics.sub(control, EXIT, 1) === 1) process.exit(3);
    const ids = [...done.keys()].filter((id) => id > cursor && !Atomics.load(done, id));
    const rows = ids.slice(0, page);
    return { rows, next: rows.at(-1) };
  });
  return stages.reduce((rows, name) => STAGES[name](rows), query);
});
