/** Random pipelines, as plain data from which both the real thing and a model are made. */
import fc from 'fast-check';
import { from, mix, paged } from '../../lib/data/index.js';
import { times } from '../state/exact.js';

const upTo = (max, min = 0) => fc.integer({ min, max });
const of = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });
const slow = fc.boolean();

/** `leaves` are more sources, and `failing` is how often a function throws. */
export function recipes({ leaves = [], failing = [0, 0, 0, 0.03] } = {}) {
  const stage = fc.oneof(
    of('map', { slow, concurrency: upTo(5, 1), failing: fc.constantFrom(...failing) }),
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
    ...leaves,
  );
  const chain = (source, maxLength) =>
    fc.record({ source, stages: fc.array(stage, { maxLength, size: 'max' }) });
  const mixOf = (recipe) =>
    of('mix', {
      branches: fc.array(fc.tuple(recipe, upTo(4, 1)), { minLength: 1, maxLength: 3 }),
      until: fc.constantFrom('first', 'all'),
    });
  const inner = chain(fc.oneof(leaf, leaf, leaf, mixOf(chain(leaf, 2))), 3);
  return chain(fc.oneof(leaf, mixOf(inner)), 6);
}

/** The users' functions. Most change the row that they are given, and all draw at random. */
export const USER = {
  map(row, random, failing) {
    if (random() < failing) throw new Error(`Failed on ${row.n}`);
    row.n = (row.n * 31 + Math.floor(random() * 1000)) % 100_003;
    return row;
  },
  filter: (row, random) => ++row.n > 0 && random() < 0.7,
  flatMap: (row, random) => Array(Math.floor(random() * 4)).fill(row),
  toTokens: (row, random) => times(Math.floor(random() * 9), (index) => row.n + index),
  fromTokens: (tokens) => ({ n: tokens.reduce((sum, token) => (sum * 7 + token) % 100_003, 0) }),
  page: (sizes, at) => times(sizes[at], (index) => ({ n: at * 100 + index })),
};

/** `variant` changes timing and concurrency, and `wrap` is applied to each step. */
export function build({ source, stages }, setting = {}) {
  const { variant = 0, wrap = (pipeline) => pipeline, sources } = setting;
  let calls = variant;
  const timed = (isSlow, fn) => {
    if (isSlow === (variant % 2 === 1)) return fn;
    return async (...args) => {
      for (let ticks = (calls++ * 7) % 11; ticks > 0; ticks--) await null;
      return fn(...args);
    };
  };
  const makers = {
    ...sources,
    from: ({ length }) => from(times(length, (n) => ({ n }))),
    paged: ({ slow, sizes }) =>
      paged(
        timed(slow, (at = 0) => ({
          rows: USER.page(sizes, at),
          next: at + 1 < sizes.length ? at + 1 : undefined,
        })),
      ),
    mix: ({ branches, until }) =>
      mix(
        branches.map(([recipe]) => build(recipe, setting)),
        { weights: branches.map(([, weight]) => weight), until },
      ),
    map: ({ slow, concurrency, failing }, input) =>
      input.map(
        timed(slow, (row, random) => USER.map(row, random, failing)),
        { concurrency: 1 + ((concurrency + variant) % 5) },
      ),
    reuse(_, input) {
      const only = {};
      return input.map((row) => Object.assign(only, row));
    },
    filter: ({ slow }, input) => input.filter(timed(slow, USER.filter)),
    flatMap: ({ slow }, input) => input.flatMap(timed(slow, USER.flatMap)),
    shuffle: ({ rows }, input) => input.shuffle(rows),
    pack: ({ length }, input) => input.map(USER.toTokens).pack(length).map(USER.fromTokens),
    take: ({ rows }, input) => input.take(rows),
    repeat: (_, input) => input.repeat(),
  };
  return [source, ...stages].reduce((input, step) => wrap(makers[step.kind](step, input)), null);
}
