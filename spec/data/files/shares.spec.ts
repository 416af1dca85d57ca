import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { jsonl } from '../../../lib/data/files/formats/json/jsonl.js';
import { text } from '../../../lib/data/files/formats/text.js';
import { PLAN } from '../../../lib/data/plan.js';
import { epochKey } from '../../../lib/data/random.js';
import { fileOf, fingerprint, folderOf, read, rowsOf, sharesOf } from './reading.js';

const lines = (count: number, from = 0, width = 0) =>
  Array.from({ length: count }, (_, i) => `${String(from + i).padEnd(width)}\n`).join('');

describe('shares', () => {
  it('differ by one row at most in small files, whatever their rows are like', async () => {
    const folder = folderOf({ a: `${'long'.repeat(500)}\n\n\nb\n`, b: '', c: gzipSync(lines(9)) });
    const shares = await sharesOf(text(`${folder}/*`), 4);
    expect(shares.map((share) => share.length)).toEqual([3, 3, 3, 2]);
  });

  const stored = (content: string) => gzipSync(content, { level: 0 });
  it.each([
    ['one file', () => ({ a: lines(6000, 0, 400) })],
    ['one gzip file', () => ({ a: stored(lines(6000, 0, 100)) })],
    [
      'unequal gzip files',
      () => ({ a: stored(lines(5000, 0, 100)), b: stored(lines(1000, 5000, 100)) }),
    ],
    [
      'many tiny files',
      () => Object.fromEntries(Array.from({ length: 300 }, (_, i) => [i, lines(20, 20 * i, 8)])),
    ],
  ])('are near equal in %s', async (_, files) => {
    const source = text(`${folderOf(files())}/*`);
    for (const shuffle of [false, true]) {
      const shares = await sharesOf(source, 4, { shuffle });
      for (const share of shares) expect(Math.abs(share.length - 1500)).toBeLessThan(10);
      expect(new Set(shares.flat()).size).toBe(6000);
    }
  });
});

describe('shuffle', () => {
  it('mixes even a small file, in one order for each seed and epoch', async () => {
    const source = text(fileOf(lines(50)));
    const order = (seed: number, epoch: number) =>
      rowsOf(source, { shuffle: true, key: epochKey(seed, epoch) });
    const orders = [await rowsOf(source), await order(0, 0), await order(0, 1), await order(1, 0)];
    expect(new Set(orders.map(String)).size).toBe(4);
    expect(await order(0, 1)).toEqual(orders[2]);
  });

  it('starts a partition in other blocks of a large file in other epochs', async () => {
    const source = text(fileOf(lines(8192, 0, 1023)));
    const blocks = new Set<number>();
    for (let epoch = 0; epoch < 16; epoch++) {
      const [row] = await rowsOf(source, {
        shuffle: true,
        partitions: 4,
        key: epochKey(0, epoch),
        limit: 1,
      });
      blocks.add(Math.floor(Number(row) / 1024));
    }
    expect(blocks.size).toBeGreaterThan(4);
  });
});

describe('interleave', () => {
  const file = fileOf(lines(8192, 0, 1023));
  const blocksOf = (rows: string[]) => new Set(rows.map((row) => Math.floor(Number(row) / 1024)));

  it('draws from that many blocks at once', async () => {
    const inTurn = await rowsOf(text(file, { interleave: 3 }), { limit: 6 });
    expect(inTurn.map(Number)).toEqual([0, 1024, 2048, 1, 1025, 2049]);
    const shuffled = await rowsOf(text(file, { interleave: 5 }), { shuffle: true, limit: 200 });
    expect(blocksOf(shuffled).size).toBe(5);
  });

  it('is part of the fingerprint only when it is above 1', async () => {
    const [none, one, two] = await Promise.all(
      [undefined, 1, 2].map((interleave) => fingerprint(text(file, { interleave }))),
    );
    expect(one).toEqual(none);
    expect(two).not.toEqual(none);
  });

  it('still tells how far a partition has come', async () => {
    let gauge;
    const watch = (given) => (gauge = given);
    const pass = { partition: 0, partitions: 1, shuffle: false, key: epochKey(0, 0), skip() {} };
    const plan = await text(file, { interleave: 3 })[PLAN]();
    const cursor = await plan.open({ ...pass, watch }, undefined);
    for (let row = 0; row < 4096; row++) await cursor.next();
    expect(gauge()).toBeCloseTo(0.5, 2);
    await cursor.close();
  });
});

describe('a stored state', () => {
  it('stands for the same rows in every version', async () => {
    const source = text(fileOf(lines(8192, 0, 499)));
    const pass = { partition: 1, partitions: 3, shuffle: true };
    const { state } = await read(source, { ...pass, limit: 2500 });
    const next = (await rowsOf(source, { ...pass, state, limit: 3 })).map(Number);
    expect({ state, next }).toMatchInlineSnapshot(`
      {
        "next": [
          702,
          1235,
          552,
        ],
        "state": {
          "given": 1233,
          "piece": 1,
        },
      }
    `);
  });

  it('is resumed without reading what came before it', async () => {
    const rows = (first: string) =>
      `{}\n`.repeat(20) + `${first.padEnd(999)}\n`.repeat(2000) + lines(9);
    const { state } = await read(jsonl(fileOf(rows('{}'))), { limit: 2025 });
    // The earlier rows of this file are blank, so a reader that counted its way there would be lost.
    expect(
      await rowsOf(
        jsonl(fileOf(rows('{}').replace(/^[^]{1900000}/, (head) => head.replaceAll('{}', '  ')))),
        { state },
      ),
    ).toEqual([5, 6, 7, 8]);
  });
});
