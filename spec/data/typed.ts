/** Compiled by types.long.spec.ts, and never run. */
import { from, mix, paged, sharded, text, type Pipeline } from '../../lib/data/index.js';

type Same<A, B> =
  (<T>() => T extends A ? 1 : 0) extends <T>() => T extends B ? 1 : 0 ? [] : [never];
declare function rowsOf<Row>(pipeline: Pipeline<Row>): { are<Type>(...no: Same<Row, Type>): void };

const maybe = from([1, null]);
const numbers = maybe.filter((n) => n !== null);
const lines = text('a');
const shards = ['a', 'b'].map((file) => text(file));
rowsOf(numbers).are<number>();
rowsOf(maybe.filter(async (n) => n)).are<number | null>();
rowsOf(numbers.map(async (n) => ({ n })).take(1)).are<{ n: number }>();
rowsOf(lines.flatMap(async (line) => line.split(' '))).are<string>();
rowsOf(from({ length: 1, get: async () => 'a' }).repeat()).are<string>();
rowsOf(numbers.map((n) => [n]).pack(2)).are<Int32Array>();
rowsOf(mix([numbers, lines], { until: 'all' }).shuffle(2)).are<number | string>();
rowsOf(mix(shards, { until: 'all' })).are<string>();
rowsOf(paged(async (at) => ({ rows: ['a'], next: at + 1 }))).are<string>();
rowsOf(paged((at?: number) => ({ rows: [at ?? 0] }))).are<number>();
const arrays = [[1], [2]].map(from);
rowsOf(arrays[0]).are<number>();
rowsOf(mix({ numbers, lines }, { weights: { numbers: 1, lines: 2 }, until: 'all' })).are<
  number | string
>();
rowsOf(mix(Object.fromEntries([['a', lines]]), { until: 'all' })).are<string>();
rowsOf(lines.batch(2)).are<string[]>();
rowsOf(lines.bucket({ length: (line) => line.length, maxTokens: 9 })).are<string[]>();
const counted = sharded({
  name: 'counted',
  shards: async () => [{ size: 3 }],
  async *read({ size }, position) {
    for (let at = position ?? 0; at < size; at++) yield [{ at: Number(at), size }, at + 1];
  },
});
rowsOf(counted).are<{ at: number; size: number }>();
const deduped = lines.through({
  name: 'dedupe',
  init: () => ({ seen: new Set<string>() }),
  *step(line, { seen }, random) {
    if (!seen.has(line)) yield { line, draw: random() };
  },
  async *flush({ seen }) {
    yield { line: 'total', draw: seen.size };
  },
});
rowsOf(deduped).are<{ line: string; draw: number }>();
const total = numbers.through({
  name: 'total',
  init: () => ({ sum: 0 }),
  step(n, state) {
    state.sum += n;
    return [];
  },
  *flush({ sum }) {
    yield sum;
  },
});
rowsOf(total).are<number>();

// @ts-expect-error The weights name every branch.
mix({ numbers, lines }, { weights: { numbers: 1 }, until: 'all' });
// @ts-expect-error The state has no such field.
lines.through({ name: 'a', init: () => ({ count: 0 }), step: (line, state) => [state.cuont] });
// @ts-expect-error A row comes with a position.
sharded({ name: 'a', shards: () => [1], read: (shard) => [shard] });
// @ts-expect-error The check itself can fail.
rowsOf(maybe).are<number>();
// @ts-expect-error Lines are no tokens.
lines.pack(2);
// @ts-expect-error A string is no list of rows.
lines.flatMap((line) => line);
// @ts-expect-error There is no default for `until`.
mix([numbers], { weights: [1] });
// @ts-expect-error There is no count.
numbers.repeat(3);
