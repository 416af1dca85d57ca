/** Makes the pipeline of a recipe. It is JavaScript, so that workers can load it as it is. */
import * as data from 'dogear/data';

const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const hash = (numbers) => numbers.reduce((sum, number) => (sum * 7 + number) % 100_003, 0);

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
  fromTokens: (tokens) => ({ n: hash(tokens) }),
  fromRows: (rows) => ({ n: hash(rows.map(({ n }) => n)) }),
  length: (row) => row.n % 9,
  page: (sizes, at) => times(sizes[at], (index) => ({ n: at * 100 + index })),
  /** Keeps rows until it has two of a kind. */
  pairs: (failing) => ({
    name: 'pairs',
    init: () => ({ count: 0, held: {} }),
    *step(row, state, random) {
      const kind = `kind ${row.n % 3}`;
      (state.held[kind] ??= []).push(row);
      row.n += ++state.count;
      if (random() < failing) throw new Error(`Failed on ${row.n}`);
      if (state.held[kind].length < 2) return;
      yield* state.held[kind];
      state.held = Object.fromEntries(Object.entries(state.held).filter(([key]) => key !== kind));
    },
    *flush(state) {
      for (const rows of Object.values(state.held)) yield* rows;
    },
  }),
};

/** The names of a mix's branches, which are not in the order of the alphabet. */
export const NAMES = ['web', 'code', '__proto__'];

const numberOf = (row) => ({ n: Number(row.n ?? row.__key__ ?? row.bytes?.length ?? row) });

/** `variant` changes timing and concurrency, and `wrap` is applied to each step. */
export function build({ source, stages }, setting = {}) {
  const { variant = 0, wrap = (pipeline) => pipeline } = setting;
  let calls = variant;
  const timed = (isSlow, fn) => {
    if (isSlow === (variant % 2 === 1)) return fn;
    return async (...args) => {
      for (let ticks = (calls++ * 7) % 11; ticks > 0; ticks--) await null;
      return fn(...args);
    };
  };
  const concurrent = (concurrency) => ({ concurrency: 1 + ((concurrency + variant) % 5) });
  const makers = {
    from: ({ length }) => data.from(times(length, (n) => ({ n }))),
    // A mix stands between, since the model counts a recipe's own stages only.
    file: ({ format, files, options }) =>
      data.mix([data[format](files, options).map(numberOf)], { until: 'first' }),
    sharded: ({ sizes, interleave }) =>
      data.sharded(
        {
          name: 'pages',
          shards: () => [...sizes.keys()],
          *read(shard, at = 0) {
            for (const row of USER.page(sizes, shard).slice(at)) yield [row, ++at];
          },
        },
        { interleave },
      ),
    paged: ({ slow, sizes }) =>
      data.paged(
        timed(slow, (at = 0) => ({
          rows: USER.page(sizes, at),
          next: at + 1 < sizes.length ? at + 1 : undefined,
        })),
      ),
    mix({ branches, named, until }) {
      const shaped = (list) =>
        named ? Object.fromEntries(list.map((each, i) => [NAMES[i], each])) : list;
      const weights = shaped(branches.map(([, weight]) => weight));
      return data.mix(shaped(branches.map(([recipe]) => build(recipe, setting))), {
        weights,
        until,
      });
    },
    map: ({ slow, concurrency, failing }, input) =>
      input.map(
        timed(slow, (row, random) => USER.map(row, random, failing)),
        concurrent(concurrency),
      ),
    skip: ({ slow, concurrency }, input) =>
      input.map(
        timed(slow, (row, random) => USER.map(row, random, 0.3)),
        { ...concurrent(concurrency), onError: 'skip' },
      ),
    reuse(_, input) {
      const only = {};
      return input.map((row) => Object.assign(only, row));
    },
    filter: ({ slow }, input) => input.filter(timed(slow, USER.filter)),
    flatMap: ({ slow }, input) => input.flatMap(timed(slow, USER.flatMap)),
    shuffle: ({ rows }, input) => input.shuffle(rows),
    pack: ({ length }, input) => input.map(USER.toTokens).pack(length).map(USER.fromTokens),
    through({ slow, failing }, input) {
      const stage = USER.pairs(failing);
      return input.through({ ...stage, step: timed(slow, stage.step) });
    },
    batch: ({ rows, dropLast }, input) => input.batch(rows, { dropLast }).map(USER.fromRows),
    bucket: ({ maxTokens, pool }, input) =>
      input.bucket({ length: USER.length, maxTokens, pool }).map(USER.fromRows),
    take: ({ rows }, input) => input.take(rows),
    repeat: (_, input) => input.repeat(),
  };
  return [source, ...stages].reduce((input, step) => wrap(makers[step.kind](step, input)), null);
}

/** A recipe's rows, each with its partition. */
export const ofRecipe = data.defineDataset(import.meta.url, ({ args, partition }) =>
  build(args.recipe, args).map(({ n }) => ({ n, partition })),
);

/** A mix with `args.weights`, whose branch of each name gives `args.size` rows such as "web 3". */
export const ofWeights = data.defineDataset(import.meta.url, ({ args }) => {
  const { weights, size, concurrency, buffer } = args;
  // The order within a branch draws on its seed, and part of it is held in its state.
  const branch = (name) => data.from(times(size, (n) => `${name} ${n}`)).shuffle(4);
  const branches = Object.fromEntries(Object.keys(weights).map((name) => [name, branch(name)]));
  return data
    .mix(branches, { weights, until: 'all' })
    .filter((row) => !row.endsWith('7'))
    .shuffle(buffer)
    .map(async (row) => row, { concurrency });
});
