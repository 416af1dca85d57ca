/**
 * What a recipe's rows must be, by plain loops over plain arrays, with no state to keep. It spells
 * out which numbers each step draws, since stored states rely on that.
 */
import { permutation } from '../../lib/data/permutation.js';
import { draw, fold, randomFor } from '../../lib/data/random.js';
import { build, NAMES, USER } from './build.js';
import { range, read } from './read.js';

const derive = (key, ...path) => path.reduce((parent, value) => fold(parent, value), key);
const ownKey = (pass, nth) => derive(pass.key, -1, nth, pass.partition);
const dealt = (count, pass) => range(count).filter((i) => i % pass.partitions === pass.partition);

const isPaged = ({ source }) =>
  source.kind === 'paged' || source.branches?.some(([recipe]) => isPaged(recipe));

async function* withRandom(rows, key) {
  let place = 0;
  for await (const row of rows) yield [row, randomFor(key, place++)];
}

const SOURCES = {
  from({ length }, pass) {
    const order = pass.shuffle ? permutation(fold(pass.key, 0), length) : (n) => n;
    return dealt(length, pass).map((position) => ({ n: order(position) }));
  },
  paged: ({ sizes }) => sizes.flatMap((_, at) => USER.page(sizes, at)),
  async *mix({ branches, named, until }, pass) {
    const pathOf = (name) => [-4, name.length, ...Buffer.from(name)];
    const order = [...branches.keys()].sort((a, b) =>
      named && NAMES[a] < NAMES[b] ? -1 : named ? 1 : a - b,
    );
    // A branch has as many lots as its weight.
    let lots = order.flatMap((index) => {
      const [recipe, weight] = branches[index];
      const key = derive(pass.key, ...(named ? pathOf(NAMES[index]) : [-3, index]));
      return Array(weight).fill(model(recipe, { ...pass, key }));
    });
    for (let drawn = 0; lots.length > 0; drawn++) {
      const branch = lots[Math.floor(draw(ownKey(pass, 0), drawn) * lots.length)];
      const { done, value } = await branch.next();
      if (!done) yield value;
      else lots = until === 'all' ? lots.filter((lot) => lot !== branch) : [];
    }
  },
};

const STAGES = {
  async *map({ failing }, input, pass, key) {
    for await (const [row, random] of withRandom(input(pass), key)) {
      yield USER.map(row, random, failing);
    }
  },
  async *skip(_, input, pass, key) {
    for await (const [row, random] of withRandom(input(pass), key)) {
      try {
        USER.map(row, random, 0.3);
      } catch {
        continue;
      }
      yield row;
    }
  },
  async *through({ failing }, input, pass, key) {
    const { init, step, flush } = USER.pairs(failing);
    const state = init();
    for await (const [row, random] of withRandom(input(pass), key))
      yield* [...step(row, state, random)];
    yield* flush(state);
  },
  async *batch({ rows: size, dropLast }, input, pass) {
    const rows = [];
    for await (const row of input(pass))
      if (rows.push(row) === size) yield USER.fromRows(rows.splice(0));
    if (rows.length > 0 && !dropLast) yield USER.fromRows(rows);
  },
  async *bucket({ maxTokens, pool }, input, pass, key) {
    const lengthOf = (row) => Math.max(1, USER.length(row));
    const rows = [];
    let place = 0;
    function cut(random) {
      const arrays = [];
      for (const row of rows.splice(0).sort((a, b) => lengthOf(b) - lengthOf(a))) {
        const last = arrays.at(-1);
        if (last && (last.length + 1) * lengthOf(last[0]) <= maxTokens) last.push(row);
        else arrays.push([row]);
      }
      for (let i = arrays.length - 1; i > 0; i--) {
        const other = Math.floor(random() * (i + 1));
        [arrays[i], arrays[other]] = [arrays[other], arrays[i]];
      }
      return arrays.map(USER.fromRows);
    }
    for await (const row of input(pass)) {
      const random = randomFor(key, place++);
      if (rows.push(row) === pool) yield* cut(random);
    }
    yield* cut(randomFor(key, place));
  },
  reuse: (_, input, pass) => input(pass),
  async *filter(_, input, pass, key) {
    for await (const [row, random] of withRandom(input(pass), key)) {
      if (USER.filter(row, random)) yield row;
    }
  },
  async *flatMap(_, input, pass, key) {
    for await (const [row, random] of withRandom(input(pass), key)) {
      yield* USER.flatMap(row, random).map((each) => ({ ...each }));
    }
  },
  async *shuffle({ rows }, input, pass, key) {
    const buffer = [];
    let drawn = 0;
    const pick = () => {
      const slot = Math.floor(draw(key, drawn++) * buffer.length);
      const row = buffer[slot];
      buffer[slot] = buffer.at(-1);
      buffer.pop();
      return row;
    };
    for await (const row of input(pass)) {
      if (buffer.push(row) >= dealt(rows, pass).length) yield pick();
    }
    while (buffer.length > 0) yield pick();
  },
  async *pack({ length }, input, pass, key) {
    const tokens = [];
    for await (const [row, random] of withRandom(input(pass), key)) {
      tokens.push(...USER.toTokens(row, random));
      while (tokens.length >= length) yield USER.fromTokens(tokens.splice(0, length));
    }
  },
  async *take({ rows }, input, pass) {
    let left = dealt(rows, pass).length;
    if (left === 0) return;
    for await (const row of input(pass)) {
      yield row;
      if (--left === 0) return;
    }
  },
  async *repeat(_, input, pass) {
    for (let round = 0, given = 1; given > 0; round++) {
      given = 0;
      for await (const row of input({ ...pass, key: derive(pass.key, -2, round) })) {
        given++;
        yield row;
      }
    }
  },
};

/** Sources of other kinds have specs of their own, and are taken at their word. */
export async function* model(recipe, pass) {
  if (isPaged(recipe) && pass.partition > 0) return;
  const { source, stages } = recipe;
  let rows = async function* (each) {
    yield* (
      SOURCES[source.kind]?.(source, each) ?? (await read(build({ source, stages: [] }), each))
    );
  };
  let count = 0;
  for (const stage of stages) {
    const [input, nth] = [rows, count + 1];
    count += { pack: 3, batch: 2, bucket: 2 }[stage.kind] ?? 1;
    rows = (each) => STAGES[stage.kind](stage, input, each, ownKey(each, nth));
  }
  yield* rows(isPaged(recipe) ? { ...pass, partitions: 1 } : pass);
}
