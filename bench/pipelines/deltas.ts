/** What a delta costs when a stage's state is large, and 32 rows have changed it. */
import { encodeDelta, IncrementalState } from 'dogear';
import { from, type Pipeline } from 'dogear/data';
import { PLAN } from '../../lib/data/plan.js';
import { atMost, figure, printTable } from '../report.js';

const ROWS_PER_DELTA = 32;
/** So few that the smaller state grows by less than half. */
const DELTAS = 150;

const ids = from({ length: Number.MAX_SAFE_INTEGER, get: (index) => `new-${index}` });

const seeing = (size: number): Pipeline<unknown> =>
  ids.through({
    name: 'dedupe',
    init: () => ({ seen: new Set(Array.from({ length: size }, (_, id) => `old-${id}`)) }),
    *step(id, { seen }) {
      if (seen.has(id)) return;
      seen.add(id);
      yield id;
    },
  });

const rowOf = (id: string): object => ({ id, tokens: new Int32Array(16) });

const keeping = (size: number): Pipeline<unknown> =>
  ids.map(rowOf).through({
    name: 'reservoir',
    init: () => ({ rows: Array.from({ length: size }, (_, id) => rowOf(`old-${id}`)) }),
    *step(row, { rows }, random) {
      const slot = Math.floor(random() * size);
      yield rows[slot];
      rows[slot] = row;
    },
  });

export async function measureDeltas(): Promise<void> {
  await compare('A Set of ids', seeing, [10_000, 10_000]); // Warms up.
  printTable(`A delta of a through stage after ${ROWS_PER_DELTA} rows, made and applied`, [
    await compare('A Set of ids', seeing, [10_000, 1_000_000], 2),
    await compare('Rows with typed arrays', keeping, [1000, 100_000]),
  ]);
}

/** The two sizes take turns, so that both meet the same load. */
async function compare(
  name: string,
  make: (size: number) => Pipeline<unknown>,
  sizes: [number, number],
  limit?: number,
): Promise<Record<string, string>> {
  const lanes = await Promise.all(sizes.map((size) => follow(make(size))));
  const micros: number[][] = [[], []];
  let bytes = 0;
  for (let turn = 0; turn < 2 * DELTAS; turn++) {
    const cost = await lanes[turn % 2]();
    micros[turn % 2].push(cost.micros);
    bytes = cost.bytes;
  }
  const [small, large] = micros.map((all) => all.sort((a, b) => a - b)[DELTAS >> 1]);
  return {
    State: `${name}, ${sizes.map(figure).join(' and ')}`,
    'Small, µs': figure(small),
    'Large, µs': figure(large),
    Ratio: limit ? atMost(large / small, limit) : figure(large / small),
    Bytes: figure(bytes),
  };
}

/** Opens a pipeline as the loader does. Each call of the result reads on, and times a delta. */
async function follow(
  pipeline: Pipeline<unknown>,
): Promise<() => Promise<{ micros: number; bytes: number }>> {
  const hooks = { skip(): void {}, uncertain(): void {}, replaying: (): boolean => false };
  const pass = { partition: 0, partitions: 1, shuffle: false, key: [0, 0] as const, ...hooks };
  const cursor = await (await pipeline[PLAN]()).open(pass, undefined);
  const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
  receiver.applyDelta(sender.generateDelta(cursor.state()));
  return async () => {
    for (let row = 0; row < ROWS_PER_DELTA; row++) await cursor.next();
    const started = performance.now();
    const delta = sender.generateDelta(cursor.state());
    receiver.applyDelta(delta);
    return { micros: 1000 * (performance.now() - started), bytes: encodeDelta(delta).length };
  };
}
