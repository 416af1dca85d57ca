import { from, paged } from 'dogear/data';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import dataset, { EXIT, STAGES, THROW } from './changing.js';
import { open, range, read, throughJson } from './drive.js';

const SIZE = 80;
const shared = (length) => new Int32Array(new SharedArrayBuffer(4 * length));

/** Marks each row as done once it is handed out, and meets the next mishap after each batch. */
async function useAll({ stages, page, mishaps, ...options }) {
  const args = { done: shared(SIZE), control: shared(2), page, stages };
  const start = (state?) => open({ dataset, args, maxRestarts: 20, ...options }, state);
  const used = [];
  let loader = start();
  for (let turn = 0; loader.epoch === 0; turn++) {
    const mishap = mishaps[turn];
    if (mishap === 'throw') Atomics.store(args.control, THROW, 2);
    if (mishap === 'exit') Atomics.store(args.control, EXIT, 2);
    if (mishap === 'resume') {
      await loader.close();
      loader = start(throughJson(loader.stateDict()));
    }
    if (mishap === 'snapshot') loader.loadStateDict(loader.snapshot().stateDict());
    const batches = await read(loader, { steps: 1 }).catch((error) => {
      expect(error.message).toBe('The connection was lost.');
      return [];
    });
    for (const id of batches.flat().filter((id) => id >= 0)) {
      used.push(id);
      Atomics.store(args.done, id, 1);
    }
  }
  await loader.close();
  return used.toSorted((a, b) => a - b);
}

describe('a source whose pages change between fetches', () => {
  it('loses and repeats nothing behind any stages, across resumes and errors', () =>
    fc.assert(
      fc.asyncProperty(
        fc.record({
          stages: fc.array(fc.constantFrom(...Object.keys(STAGES)), { maxLength: 4 }),
          page: fc.integer({ min: 1, max: 30 }),
          batchSize: fc.integer({ min: 1, max: 9 }),
          partitions: fc.integer({ min: 1, max: 2 }),
          mishaps: fc.array(fc.constantFrom('none', 'resume', 'snapshot', 'throw'), {
            minLength: 12,
            maxLength: 40,
          }),
        }),
        async (options) => {
          expect(await useAll(options)).toEqual(range(SIZE));
        },
      ),
    ));

  it.each([[[]], [['concurrent', 'shuffle']], [Object.keys(STAGES)]])(
    'loses and repeats nothing when its worker is replaced, behind %j',
    async (stages) => {
      const mishaps = ['none', 'exit', 'none', 'throw', 'none', 'exit', 'none', 'resume'];
      const options = { stages, page: 7, batchSize: 5, workers: 1, prefetch: 1, mishaps };
      expect(await useAll(options)).toEqual(range(SIZE));
    },
  );

  it('replays a position of the first release once, and is exact from then on', async () => {
    const fetched = [];
    const pages = () =>
      paged((page = 0) => {
        fetched.push(page);
        return { rows: range(4).map((i) => 4 * page + i), next: page < 3 ? page + 1 : null };
      });
    const options = { dataset: pages, batchSize: 1, prefetch: 1 };
    const first = open(options);
    await read(first, { steps: 1 });
    // As that release left it: the state after one row, and a count that reaches into page 1.
    const old = first.stateDict();
    old.positions[0].given = 6;

    const second = open(options, old);
    expect(await read(second, { steps: 1 })).toEqual([[6]]);
    fetched.length = 0;
    expect((await read(open(options, second.stateDict()))).flat()).toEqual(range(16).slice(7));
    expect(fetched).toEqual([2, 3]);
  });

  it('hands out no row of a page whose state cannot be taken', async () => {
    const rows = [1, 2, { $dogear: 'reserved' }];
    const loader = open({ dataset: () => paged(() => ({ rows })), batchSize: 1 });
    await expect(read(loader)).rejects.toMatchObject({ code: 'UNSUPPORTED_VALUE' });
    expect(loader.step).toBe(0);
  });
});

describe('a concurrent map whose input fails', () => {
  it('gives every row before the error, each with a state to go on from', async () => {
    const failingAt = (bad) => () =>
      from(range(3000))
        .map((n) => (n === bad ? JSON.parse('bad') : n))
        .shuffle(1)
        .map(Number, { concurrency: 8 });
    const loader = open({ dataset: failingAt(2990), batchSize: 1, prefetch: 1 });
    const states = [];
    await expect(async () => {
      for await (const [row] of loader) if (row >= 2980) states.push(loader.stateDict());
    }).rejects.toThrow(SyntaxError);
    expect(loader.step).toBe(2990);
    for (const state of states) {
      const rest = await read(open({ dataset: failingAt(-1) }, state));
      expect(rest.flat()).toEqual(range(3000).slice(state.step));
    }
  });
});
