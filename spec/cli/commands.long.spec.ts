import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { openStorage } from '../../lib/storage/index.js';
import { contents, flipBit, saveSteps } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { dogear, GOLDEN } from './dogear.js';

async function folderWith(...states) {
  const folder = newFolder();
  const store = await CheckpointStore.open(folder);
  for (const [step, state] of states.entries()) await store.save(step, state);
  return folder;
}

const linesOf = async (...args) => (await dogear(...args)).stdout.trimEnd().split('\n');
const jsonOf = async (...args) => JSON.parse((await dogear(...args, '--json')).stdout);

describe('dogear inspect', () => {
  it('lists steps, sizes and chains', async () => {
    expect((await linesOf('inspect', GOLDEN)).map((line) => line.slice(0, 48).trim())).toEqual([
      'STEP  RANKS  SIZE     WITH CHAIN  CHAIN  KIND',
      '10    2      9.3 kB   9.3 kB      1.1    base',
      '20    2      74.9 kB  74.9 kB     1.2    base',
      '30    2      554 B    75.4 kB     1.2    delta 1',
      '40    2      66.2 kB  142 kB      1.2    delta 2',
    ]);
    const { checkpoints } = await jsonOf('inspect', GOLDEN);
    expect(checkpoints[2]).toMatchObject({ step: 30, bytes: 554, chain: '1.2', deltas: 1 });
  });

  it('lists what only a tag keeps, and shows and exports it', async () => {
    const [folder, output] = [newFolder(), newFolder()];
    const store = await CheckpointStore.open(folder, { keep: 1 });
    for (const step of [1, 2, 3, 4])
      await store.save(step, { step }, step === 1 ? { tag: 'best' } : {});
    expect((await linesOf('inspect', folder))[1]).toMatch(/^1 .* best$/);
    const { checkpoints } = await jsonOf('inspect', folder);
    expect(checkpoints.map(({ step, tags }) => [step, ...tags])).toEqual([[1, 'best'], [3], [4]]);
    expect((await jsonOf('inspect', folder, '--tag', 'best')).state).toEqual({ step: 1 });
    await dogear('export', folder, output, '--tag', 'best');
    expect(JSON.parse(readFileSync(join(output, 'state.json'), 'utf8'))).toEqual({ step: 1 });
  });

  it('draws a state as a tree, within limits', async () => {
    const state = { list: [1n, [[0]], 'three', 4], 'a b': new Map([[7, new Int16Array(600)]]) };
    const limits = ['--depth', '2', '--items', '3'];
    expect(
      await linesOf('inspect', await folderWith(state), '--step', 'newest', ...limits),
    ).toEqual([
      'step 0, rank 0: Object(2)',
      '├─ list: Array(4)',
      '│  ├─ 0: 1n',
      '│  ├─ 1: Array(1)',
      '│  ├─ 2: "three"',
      '│  └─ … 1 more',
      '└─ "a b": Map(1)',
      '   └─ 7: Int16Array(600), 1.2 kB',
    ]);
  });

  it('says what changed between two steps', async () => {
    const folder = await folderWith(
      { same: 1, gone: 0, at: [{ row: 1 }], pair: { a: 1, b: 2 }, sums: new Int32Array(9) },
      {
        same: 1,
        at: [{ row: 2 }],
        pair: { b: 2, a: 1 },
        sums: new Int32Array(9).fill(-1, 7),
        x: -0,
      },
    );
    expect(await linesOf('inspect', folder, '--diff', '0..1')).toEqual([
      '- state.gone: 0',
      '~ state.at[0].row: 1 → 2',
      '~ state.pair: the order of its keys',
      '~ state.sums: 2 changed in Int32Array(9), 36 B',
      '+ state.x: -0',
    ]);
    expect((await jsonOf('inspect', folder, '--diff', '1..0')).changes[0]).toEqual({
      path: ['at', 0, 'row'],
      change: 'changed',
      before: '2',
      after: '1',
    });
  });

  it('prints no control character of a stored text, and JSON that gives the text back', async () => {
    const text = '\x1b[2J\n\x7f\x9b\u202e\u{e0001}';
    const folder = await folderWith({}, { [text]: text });
    const forms = [
      ['--step', '1'],
      ['--diff', '0..1'],
      ['--step', '1', '--json'],
    ];
    const outputs = await Promise.all(forms.map((form) => dogear('inspect', folder, ...form)));
    for (const { stdout } of outputs) expect(stdout).toMatch(/^[ -~\n└─]*u001b[ -~\n]*$/);
    expect(JSON.parse(outputs[2].stdout).state).toEqual({ [text]: text });
  });
});

describe('dogear verify', () => {
  it('exits with 0 when all is sound, with 1 when it names damage, and only reads', async () => {
    const folder = newFolder();
    const storage = await openStorage(folder);
    await saveSteps(storage, [1, 2, 3]);
    expect(await dogear('verify', folder)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('3 of 3'),
    });
    const key = 'parts/0000000001/0000000003/0.cbor';
    await flipBit(storage, key);
    const before = await contents(storage);
    const { status, stdout } = await dogear('verify', folder, '--json');
    expect([status, JSON.parse(stdout).checkpoints.map(({ problem }) => problem)]).toEqual([
      1,
      [null, null, `"${key}" does not match its checksum.`],
    ]);
    expect(await contents(storage)).toEqual(before);
  });
});

describe('dogear export', () => {
  it('writes each rank as JSON that names what JSON lacks, and safetensors', async () => {
    const output = join(newFolder(), 'out');
    await dogear('export', GOLDEN, output, '--step', '30');
    expect(readdirSync(output)).toEqual(
      ['rank-0', 'rank-1'].flatMap((stem) => [`${stem}.json`, `${stem}.safetensors`]),
    );
    const state = JSON.parse(readFileSync(join(output, 'rank-1.json'), 'utf8'));
    expect(state).toMatchObject({
      step: 30,
      when: { $dogear: 'Date', value: '1970-01-31T00:00:00.000Z' },
      shards: { $dogear: 'Map', value: [['a.jsonl', { offset: 30 }]] },
      model: {
        kernel: {
          dtype: 'float32',
          shape: [2, 2],
          file: 'rank-1.safetensors',
          name: 'model.kernel',
        },
        words: { dtype: 'string', value: [{ $dogear: 'Uint8Array', base64: 'aGk=' }] },
      },
    });
    expect(state.scalars.slice(0, 5).map((scalar) => scalar?.value ?? scalar)).toEqual([
      { $dogear: 'undefined' },
      null,
      true,
      '-0',
      'NaN',
    ]);
  });

  it('takes back what it wrote when a later file fails', async () => {
    const output = newFolder();
    mkdirSync(join(output, 'rank-1.json'));
    const { status, stdout } = await dogear('export', GOLDEN, output);
    expect([status, stdout]).toEqual([1, expect.stringContaining('rank-0.json')]);
    expect(await (await openStorage(output)).list('')).toEqual([]);
  });
});

describe('dogear', () => {
  it.each([
    [['verify', join(GOLDEN, 'typo')], /NOT_A_STORE.*found nothing/],
    [['inspect', GOLDEN, '--step', '15'], /WRONG_STEP.*10, 20, 30, 40/],
    [['inspect', GOLDEN, '--step', '10', '--rank', '2'], /ranks 0 to 1/],
    [['inspect', GOLDEN, '--rank', '1'], /--rank needs --step, --tag or --diff/],
    [['inspect', GOLDEN, '--tag', 'best'], /Nothing with the tag "best"/],
    [['inspect', GOLDEN, '--diff', '10'], /Expected two steps/],
    [['export', GOLDEN, GOLDEN], /Export to a new folder/],
  ])('exits with 1 and a message, and no stack, on bad input (%#)', async (args, message) => {
    const { status, stdout, stderr } = await dogear(...args);
    expect([status, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(message);
    expect(stderr).not.toContain('    at ');
  });
});
