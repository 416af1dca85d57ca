import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { linkSync, readFileSync, symlinkSync, truncateSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, vi } from 'vitest';
import { webdataset } from '../../../lib/data/files/formats/webdataset.js';
import { TarParser } from '../../../lib/data/files/formats/tar.js';
import { open, pull, rejection } from '../read.js';
import { expectRefusal, fileOf, fingerprint, folderOf, read, rowsOf, sharesOf } from './reading.js';
import { begin, listen, nameOf, serving } from './server.js';
import { collectWarnings } from './warnings.js';

const warnings = collectWarnings();
const bytesOf = (text: string) => new TextEncoder().encode(text);

function tarIn(cwd: string, names: string[], ...flags: string[]): Buffer {
  return execFileSync('tar', ['-c', ...flags, '--', ...names], { cwd, maxBuffer: 2 ** 26 });
}

function tarOf(files: Record<string, string | Uint8Array>, ...flags: string[]): Buffer {
  return tarIn(folderOf(files), Object.keys(files), ...flags);
}

/** Their files end before, at and after the end of a block. */
function samples(count: number, prefix = 's') {
  return Array.from({ length: count }, (_, i) => ({
    __key__: `${prefix}${i}`,
    cls: bytesOf(String(i)),
    jpg: new Uint8Array([0, 511, 512, 513, 3000][i % 5]).fill(i),
  }));
}

function shardOf(rows: ReturnType<typeof samples>, ...flags: string[]): Buffer {
  const files = rows.flatMap(({ __key__, ...fields }) =>
    Object.entries(fields).map(([field, bytes]) => [`${__key__}.${field}`, bytes]),
  );
  return tarOf(Object.fromEntries(files), ...flags);
}

describe('webdataset', () => {
  it.each([
    ['ustar', `${'folder/'.repeat(18)}é`, false],
    ['gnu', 'é'.repeat(100), false],
    ['pax', 'é'.repeat(100), false],
    ['pax', 'a', true],
  ])('reads the form %s, and resumes after any sample (%#)', async (form, prefix, packed) => {
    const rows = samples(6, prefix);
    const shard = shardOf(rows, `--format=${form}`);
    const source = webdataset(fileOf(packed ? gzipSync(shard) : shard));
    for (let limit = 0; limit <= rows.length; limit++) {
      const { rows: before, state } = await read(source, { limit });
      expect([...before, ...(await rowsOf(source, { state }))]).toStrictEqual(rows);
      expect(JSON.stringify(state).length).toBeLessThan(1000);
    }
  });

  it('groups files by the name up to its first dot, and leaves out what has no key', async () => {
    const folder = folderOf({
      'v1.0/a.JPG': 'image',
      'v1.0/a.seg.png': 'mask',
      'v1.0/a.__proto__': 'odd',
      'v1.0/._a.JPG': 'left by macOS',
      'v1.0/README': 'no extension',
      '__meta__/b.json': '{}',
    });
    const rows = await rowsOf(webdataset(fileOf(tarIn(folder, ['__meta__', 'v1.0']))));
    expect(rows.map((row) => Object.keys(row).sort())).toEqual([
      ['__key__', '__proto__', 'jpg', 'seg.png'],
    ]);
    expect(rows[0]).toMatchObject({ __key__: 'v1.0/a', 'seg.png': bytesOf('mask') });
    expect(rows[0].jpg.buffer.byteLength).toBe(5);
  });

  it('reads files that span chunks, and archives that were joined', async () => {
    const big = Buffer.from(Uint32Array.from({ length: 700_000 }, (_, i) => i).buffer);
    const file = fileOf(Buffer.concat([tarOf({ 'a.bin': big }), tarOf({ 'b.bin': 'b' })]));
    const [a, b] = await rowsOf(webdataset(file));
    expect([big.equals(a.bin), b.__key__]).toEqual([true, 'b']);
  });

  it.each(['v7', 'oldgnu', 'pax'])('parses the form %s in chunks of any size', (form) => {
    const shard = shardOf(samples(6), `--format=${form}`);
    const membersIn = (size: number) => {
      const parser = new TarParser('shard', 0);
      const members = [];
      for (let at = 0; at < shard.length; at += size) {
        members.push(...parser.push(shard.subarray(at, at + size)));
      }
      parser.end();
      return members;
    };
    const whole = membersIn(shard.length);
    expect(whole.map(({ bytes }) => bytes)).toEqual(
      samples(6).flatMap(({ cls, jpg }) => [cls, jpg]),
    );
    for (const size of [1, 511, 512, 700]) expect(membersIn(size)).toEqual(whole);
  });

  it('resumes a plain shard without reading what lies before', async () => {
    const shard = shardOf(samples(6));
    const { state } = await read(webdataset(fileOf(shard)), { limit: 3 });
    const damaged = webdataset(fileOf(Buffer.from(shard).fill(7, 0, 2048)));
    expect(await rowsOf(damaged, { state })).toEqual(samples(6).slice(3));
  });

  it('gives each sample once, however it is shared, mixed and interleaved', async () => {
    const shards = ['a', 'b', 'c'].map((prefix) => samples(4, prefix));
    const files = shards.map((rows) => fileOf(shardOf(rows)));
    const keysOf = (rows) => rows.map((row) => row.__key__);
    for (const partitions of [1, 2, 5]) {
      const source = webdataset(files, { interleave: 2 });
      const shares = await sharesOf(source, partitions, { shuffle: true });
      expect(keysOf(shares.flat()).sort()).toEqual(keysOf(shards.flat()));
    }
    const mixed = webdataset(files, { interleave: 3 });
    expect(keysOf(await rowsOf(mixed, { limit: 4 }))).toEqual(['a0', 'b0', 'c0', 'a1']);
    expect(await fingerprint(mixed)).not.toEqual(await fingerprint(webdataset(files)));
  });

  it('warns of a sample whose files lie apart, and of a shard without any', async () => {
    await rowsOf(webdataset(fileOf(tarOf({ 'a.jpg': '', 'b.jpg': '', 'a.cls': '' }))));
    await rowsOf(webdataset(fileOf(tarOf({ README: '' }))));
    expect(warnings).toEqual([
      expect.stringMatching(/^SAMPLE_SPLIT.*"a".*--sort=name/),
      expect.stringMatching(/^EMPTY_SHARD/),
    ]);
  });
});

describe('a bad shard', () => {
  it.each(['gnu', 'pax'])('is refused wherever it is cut, in the form %s', async (form) => {
    const shard = shardOf(samples(3), `--format=${form}`, '--blocking-factor=1');
    for (let length = 0; length < shard.length - 512; length += 256) {
      const file = fileOf(shard.subarray(0, length), 'cut.tar');
      await expectRefusal(webdataset(file), 'UNREADABLE_FILE', /cut\.tar.*cut short/);
    }
  });

  it('is refused for a damaged header, or damaged gzip', async () => {
    const shard = shardOf(samples(3));
    const packed = gzipSync(shard).subarray(0, -4);
    await expectRefusal(webdataset(fileOf(packed)), 'UNREADABLE_FILE', /gzip/);
    shard[shard.indexOf('s1.jpg')] ^= 1;
    await expectRefusal(webdataset(fileOf(shard)), 'UNREADABLE_FILE', /damaged/);
  });

  it.each([
    ['PK\x03\x04 a zip', /zip archive/],
    ['version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n', /Git LFS/],
    [readFileSync('package.json', 'utf8'), /no tar archive/],
  ])('is named for what it is (%#)', (content, message) =>
    expectRefusal(webdataset(fileOf(content)), 'UNREADABLE_FILE', message),
  );

  it.each([linkSync, symlinkSync])('loses no file that is a link (%#)', async (link) => {
    const folder = folderOf({ 'a.cls': '1' });
    link(`${folder}/a.cls`, `${folder}/b.cls`);
    const source = (...flags) => webdataset(fileOf(tarIn(folder, ['a.cls', 'b.cls'], ...flags)));
    await expectRefusal(source(), 'UNREADABLE_FILE', /"b.cls" is a link.*--dereference/);
    expect(await rowsOf(source('--dereference', '--hard-dereference'))).toHaveLength(2);
  });

  it.each(['gnu', 'pax'])('gives no sparse file without its holes, in the form %s', (form) => {
    const folder = folderOf({ 'a.bin': 'start' });
    truncateSync(`${folder}/a.bin`, 2 ** 20);
    const shard = tarIn(folder, ['a.bin'], '--sparse', `--format=${form}`);
    return expectRefusal(webdataset(fileOf(shard)), 'UNREADABLE_FILE', /without --sparse/);
  });

  it('is refused for a header that is blank', async () => {
    const shard = tarOf({ 'a.cls': '', 'b.cls': '', 'c.cls': '' }).fill(0, 512, 1024);
    await expectRefusal(webdataset(fileOf(shard)), 'UNREADABLE_FILE', /damaged/);
  });

  it('is refused for a sample that has one field twice', async () => {
    const file = fileOf(tarOf({ 'a.jpg': '1', 'a.JPG': '2' }));
    await expectRefusal(webdataset(file), 'AMBIGUOUS_FILE', /"a.JPG" twice/);
  });
});

describe('shards on a server', () => {
  /** Each holds three samples of about this size. */
  const shardsOf = (...sizes: number[]) =>
    sizes.map((size, shard) =>
      samples(3, `${shard}-`).map((row) => ({ ...row, jpg: new Uint8Array(randomBytes(size)) })),
    );
  const digestsOf = (rows) =>
    rows.map(({ __key__, jpg }) => `${__key__} ${createHash('md5').update(jpg).digest('hex')}`);

  it.each([
    [1, true],
    [3, true],
    [2, false],
  ])(
    'give the rows of local ones from any state (interleave %i, ranges %s)',
    async (interleave, ranges) => {
      const files = Object.fromEntries(
        shardsOf(10, 3.2e6, 600_000, 1000, 1.1e6, 0).map((rows, i) => [
          i,
          i === 2 ? gzipSync(shardOf(rows)) : shardOf(rows),
        ]),
      );
      const { url } = await listen(serving(files, { ranges }));
      const [remote, local] = [url, folderOf(files)].map((at) =>
        webdataset(`${at}/{0..5}`, { interleave }),
      );
      for (const pass of [{}, { shuffle: true, partition: 1, partitions: 2 }]) {
        const expected = digestsOf(await rowsOf(local, pass));
        expect(expected).toHaveLength(pass.partitions ? 9 : 18);
        for (const limit of [1, 6]) {
          const { rows, state } = await read(remote, { ...pass, limit });
          expect(digestsOf([...rows, ...(await rowsOf(remote, { ...pass, state }))])).toEqual(
            expected,
          );
        }
      }
    },
  );

  it.each([
    [300_000, 1],
    [490_000, 8],
  ])(
    'are fetched ahead within a bound, until closed (%i, interleave %i)',
    async (size, interleave) => {
      const shard = shardOf(shardsOf(size)[0]);
      const fitting = Math.floor(2 ** 25 / shard.length);
      const held = new Set();
      const asked = new Set();
      const { url } = await listen((request, response) => {
        const body = begin(request, response, shard, { etag: false });
        if (body.length < shard.length || nameOf(request) === '0') return response.end(body);
        asked.add(nameOf(request));
        held.add(response);
        response.on('close', () => held.delete(response));
      });
      const cursor = await open(webdataset(`${url}/{0..99}`, { interleave }));
      expect((await cursor.next()).__key__).toBe('0-0');
      await vi.waitFor(() => expect(held.size).toBeGreaterThanOrEqual(fitting), 20_000);
      await sleep(200);
      expect(asked.size).toBe(fitting);
      await cursor.close();
      await vi.waitFor(() => expect(held.size).toBe(0), 5000);
    },
  );

  it('give the rows before one that is refused, and then its error', async () => {
    const shard = shardOf(shardsOf(3e6)[0]);
    let isPlanned = false;
    const { url } = await listen((request, response) => {
      if (isPlanned && nameOf(request) === '1') response.writeHead(403).end();
      else response.end(begin(request, response, shard, { etag: false }));
    });
    const cursor = await open(webdataset(`${url}/{0..2}`));
    isPlanned = true;
    expect(await pull(cursor, 3)).toHaveLength(3);
    expect(await rejection(pull(cursor), 'UNREADABLE_FILE')).toContain('403');
    await cursor.close();
  });
});
