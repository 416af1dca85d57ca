/** Each of these is silently wrong in torchdata 0.11's StatefulDataLoader. */
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';
import { expectRefusal, ids, MODES, open, range, read, written } from './drive.js';

/** Each row shows the state that it was made from, and `step` then changes that state. */
const showing = (initial, step) =>
  written(`({
    state: ${initial},
    *[Symbol.iterator]() {
      for (;;) { const row = structuredClone(this.state); ${step}; yield row; }
    },
    stateDict() { return this.state; },
    loadStateDict(state) { this.state = state; },
  })`);

describe.each(MODES)('%s', (_, hosting) => {
  /** Stops after each count of batches in turn, and returns the rows of all runs. */
  async function resumed(options, ...legs) {
    const rows = [];
    let state;
    for (const steps of legs) {
      const loader = open({ batchSize: 1, prefetch: 1, ...hosting, ...options }, state);
      rows.push(...(await read(loader, { steps })).flat());
      state = loader.stateDict();
    }
    return rows;
  }

  it('a shuffle buffer that is changed in place loses no row', async () => {
    const rows = await resumed({ args: { kind: 'both', size: 160 }, batchSize: 8 }, 7, 99);
    expect(ids(rows).sort((a, b) => a - b)).toEqual(range(160));
  });

  it('a tensor that is changed in place is sent', async () => {
    const tensor = `{ $dogear: 'tensor', dtype: 'int32', shape: [1], data: new Int32Array(1) }`;
    const options = { ...showing(tensor, 'this.state.data[0]++'), partitions: 1 };
    expect((await resumed(options, 3, 2)).map(({ data }) => data[0])).toEqual(range(5));
  });

  it('a state that becomes null comes back as null', async () => {
    const options = { ...showing('{ a: 1 }', 'this.state = null'), partitions: 1 };
    expect(await resumed(options, 2, 1)).toEqual([{ a: 1 }, null, null]);
  });

  it('a changed element type is seen, though the values are equal', async () => {
    const step = 'this.state = this.state.length ? new Float32Array(1) : new Int32Array(1)';
    const rows = await resumed({ ...showing('[]', step), partitions: 1 }, 2, 1);
    expect(rows).toStrictEqual([[], new Int32Array(1), new Float32Array(1)]);
  });

  it('a partition that has ended does not start again', async () => {
    const log = `${newFolder()}/log`;
    const args = { kind: 'iterable', size: 16, uneven: true, log };
    const rows = await resumed({ args, partitions: 2 }, 12, 99);
    expect(ids(rows).sort((a, b) => a - b)).toEqual(range(16));
    expect(readFileSync(log, 'utf8').trim().split(' ').sort()).toEqual(['0:0', '0:0', '0:1']);
  });

  it('a second resume by replay skips no row', async () => {
    const rows = await resumed({ args: { kind: 'stateless', size: 20 } }, 3, 4, 99);
    expect(ids(rows)).toEqual(range(20));
  });

  it('random transforms do not repeat after a resume', async () => {
    const options = { args: { kind: 'indexed', size: 20 }, shuffle: true };
    const rows = await resumed(options, 7, 99);
    expect(new Set(rows.map(({ random }) => random)).size).toBe(20);
    expect(rows).toEqual(await resumed({ ...options, workers: 0 }, 99));
  });

  it('a changed dataset is refused', async () => {
    const first = open({ args: { kind: 'indexed', size: 100 }, ...hosting });
    await read(first, { steps: 1 });
    const second = open({ args: { kind: 'indexed', size: 101 }, ...hosting }, first.stateDict());
    await expectRefusal(() => read(second), 'WRONG_DATA', '100 rows', '101 rows');
    expect(second.stateDict()).toEqual(first.stateDict());
  });
});
