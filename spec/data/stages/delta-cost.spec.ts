import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { from, mix, paged } from '../../../lib/data/index.js';
import { watcherOf } from '../../../lib/state/tracked/contract.js';
import { encodeDelta, IncrementalWorkerState } from '../../../lib/state/index.js';
import { open, pull, range } from '../read.js';

const MANY = 20_000;
const rows = range(2 * MANY).map((n) => ({ n, text: `row ${n}` }));

/** Makes each slot of each list that a state holds count its reads. */
function countReads(state, counter) {
  if (!Array.isArray(state)) {
    return Object.values(Object(state)).forEach((child) => countReads(child, counter));
  }
  if (watcherOf(state)) counter.held += state.length;
  state.forEach((item, slot) =>
    Object.defineProperty(state, slot, {
      get: () => ++counter.reads && item,
      set: (written) => (item = written),
    }),
  );
}

describe('a delta costs what changed', () => {
  const shuffled = from(rows).shuffle(MANY);
  // A concurrent map follows its input at a pace set by the clock. If that stands, it is each row.
  beforeAll(() => void vi.useFakeTimers({ toFake: ['performance'] }));
  afterAll(() => void vi.useRealTimers());

  it.each([
    ['a shuffle buffer', shuffled],
    ['a shuffle buffer that is running out', from(rows.slice(MANY)).shuffle(2 * MANY)],
    ['shuffle buffers in a mix', mix([shuffled, shuffled], { until: 'all' }).repeat()],
    ['a shuffle buffer before a concurrent map', shuffled.map(Object, { concurrency: 4 })],
    ['the rows that a concurrent map is at', from(rows).map(Object, { concurrency: MANY })],
    ['the rest of a flatMap', from([1]).flatMap(() => rows)],
    ['the rest of a page', paged(() => ({ rows }))],
    ['the tokens left to pack', from([range(2 * MANY)]).pack(2)],
  ])('in %s', async (_, pipeline) => {
    const cursor = await open(pipeline);
    const tracker = new IncrementalWorkerState();
    const nextDelta = async () => {
      await pull(cursor, 10);
      return tracker.generateDelta({ workerId: 0, datasetState: cursor.state() });
    };
    await nextDelta();
    const counter = { held: 0, reads: 0 };
    countReads(cursor.state(), counter);
    for (let i = 0; i < 5; i++) expect(encodeDelta(await nextDelta()).length).toBeLessThan(1000);
    expect(counter.held).toBeGreaterThan(MANY - 20);
    expect(counter.reads).toBeLessThanOrEqual(5 * 10 * 5);
    expect(JSON.stringify(tracker.getState().datasetState)).toBe(JSON.stringify(cursor.state()));
  });
});
