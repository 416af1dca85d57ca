import ts from 'typescript';
import { describe, expect, it } from 'vitest';
import { MODES, open, read, warnings, written } from './drive.js';

describe('batchSize: null', () => {
  it.each(MODES)('hands out rows as they are, and counts them as steps: %s', async (_, hosting) => {
    const rows = [[1, 2], undefined, [], { id: 3 }, null];
    const options = { ...written('data.from(args.rows)', { rows }), partitions: 1, ...hosting };
    const loader = open({ ...options, batchSize: null, dropLast: true });
    expect(await read(loader, { steps: 2 })).toStrictEqual(rows.slice(0, 2));
    const state = loader.stateDict();
    expect(await read(loader)).toStrictEqual(rows.slice(2));
    expect(loader.step).toBe(5);
    expect(await read(open({ ...options, workers: 0 }, state))).toStrictEqual([rows.slice(2)]);
  });

  it('makes length the number of rows', () => {
    expect(open({ args: { kind: 'indexed', size: 7 }, batchSize: null }).length).toBe(7);
  });

  it('gives the loop the type of a row', () => {
    const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
    const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, '.');
    const program = ts.createProgram(['spec/loader/typed.ts'], options);
    const faults = program.getSemanticDiagnostics(program.getSourceFile('spec/loader/typed.ts'));
    expect(ts.formatDiagnostics(faults, ts.createCompilerHost(options))).toBe('');
  });
});

describe('dropLast', () => {
  const ranks = { rank: 0, worldSize: 2, partitions: 4, dropLast: true, batchSize: 2 };
  const finite = written('data.from([1, 2, 3, 4, 5, 6, 7, 8])');

  it.each([
    ['a pipeline that ends', finite],
    ['an iterable', { args: { kind: 'iterable', size: 8 } }],
  ])('warns once that ranks may get unequally many batches of %s', async (_, data) => {
    await read(open({ ...ranks, ...data }), { epochs: 2 });
    expect(warnings).toEqual([expect.stringMatching(/^UNEVEN_BATCHES: .*repeat/)]);
  });

  it.each([
    ['an indexed dataset', { args: { kind: 'indexed', size: 8 } }],
    ['a pipeline that repeats', written('data.from([1, 2, 3, 4]).repeat()')],
    ['one rank', { ...finite, worldSize: 1 }],
    ['ranks that do not ask for it', { ...finite, dropLast: false }],
  ])('gives no warning for %s', async (_, data) => {
    expect(await read(open({ ...ranks, ...data }), { steps: 1 })).toHaveLength(1);
    expect(warnings).toEqual([]);
  });
});

describe('rewind', () => {
  it('goes back to the first batch, with the partitions of the loaded state', async () => {
    const options = { args: { kind: 'both', size: 20 }, batchSize: 3 };
    const first = open({ ...options, partitions: 3 });
    const batches = await read(first);
    const loader = open(options, first.stateDict());
    await read(loader, { steps: 2, epochs: 2 });
    loader.rewind();
    expect(loader.step).toBe(0);
    expect(await read(loader)).toEqual(batches);
  });
});
