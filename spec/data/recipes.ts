/** Random pipelines, as plain data from which both the real thing and a model are made. */
import fc from 'fast-check';

const upTo = (max, min = 0) => fc.integer({ min, max });
const of = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });
const slow = fc.boolean();

/** `leaves` are more sources, and `failing` is how often a function throws. */
export function recipes({ leaves = [], failing = [0, 0, 0, 0.03] } = {}) {
  const stage = fc.oneof(
    of('map', { slow, concurrency: upTo(5, 1), failing: fc.constantFrom(...failing) }),
    of('skip', { slow, concurrency: upTo(5, 1) }),
    of('through', { slow, failing: fc.constantFrom(...failing) }),
    of('batch', { rows: upTo(3, 1), dropLast: fc.boolean() }),
    of('bucket', { maxTokens: upTo(14, 6), pool: upTo(9, 1) }),
    of('reuse'),
    of('filter', { slow }),
    of('flatMap', { slow }),
    of('shuffle', { rows: upTo(20, 1) }),
    of('pack', { length: upTo(5, 1) }),
    of('take', { rows: upTo(60) }),
    of('repeat'),
  );
  const leaf = fc.oneof(
    { weight: 4, arbitrary: of('from', { length: fc.oneof(upTo(3), upTo(50, 10), upTo(50, 10)) }) },
    of('paged', { slow, sizes: fc.array(upTo(8), { minLength: 1, maxLength: 6 }) }),
    of('sharded', { interleave: upTo(3, 1), sizes: fc.array(upTo(15), { maxLength: 6 }) }),
    ...leaves,
  );
  const chain = (source, maxLength) =>
    fc.record({ source, stages: fc.array(stage, { maxLength, size: 'max' }) });
  const mixOf = (recipe) =>
    of('mix', {
      branches: fc.array(fc.tuple(recipe, upTo(4, 1)), { minLength: 1, maxLength: 3 }),
      named: fc.boolean(),
      until: fc.constantFrom('first', 'all'),
    });
  const inner = chain(fc.oneof(leaf, leaf, leaf, mixOf(chain(leaf, 2))), 3);
  return chain(fc.oneof(leaf, mixOf(inner)), 6);
}
