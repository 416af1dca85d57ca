import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, vi } from 'vitest';
import { text } from '../../../lib/data/files/formats/text.js';
import { PLAN } from '../../../lib/data/plan.js';
import { epochKey } from '../../../lib/data/random.js';
import { expectRefusal, expectSameRows, fileOf, fingerprint, read, rowsOf } from './reading.js';
import { begin, hurry, listen, nameOf, serving } from './server.js';
import { storedFrame } from './zstd-frames.js';

const rows = Array.from({ length: 3000 }, (_, i) => String(i).padEnd(999, '.'));
const content = Buffer.from(rows.join('\n'));
const startOf = ({ headers }) => Number(/\d+/.exec(headers.range)?.[0]);

describe('an HTTP URL', () => {
  it('may have lists in braces, but its query is taken as it is', async () => {
    const { url, requests } = await listen(serving({ a09: '9', a10: '10', a11: '', 'b c': 'b' }));
    expect(await rowsOf(text([`${url}/a{09..11}?x={1,2}*`, new URL(`${url}/{b c,a09}`)]))).toEqual([
      ...['9', '10', 'b', '9'],
    ]);
    expect(requests.map(({ url }) => url)).toContain('/a10?x={1,2}*');
    await expectRefusal(text(`${url}/a{09..12}`), 'NO_FILES', /a12.*404/);
  });

  it('is another file if only its query differs', async () => {
    const { url } = await listen((request, response) =>
      response.end(begin(request, response, request.url, { etag: false })),
    );
    expect(await rowsOf(text([`${url}/?1`, `${url}/?2`, `${url}/?1`]))).toEqual(['/?1', '/?2']);
  });

  it('has the fingerprint of a local copy, and resumes when it is signed anew', async () => {
    const { url } = await listen(serving({ a: content }));
    const { state } = await read(text(`${url}/a?signature=old`), { limit: 2000 });
    const anew = text(`${url}/a?signature=new`);
    expect(await fingerprint(anew)).toEqual(await fingerprint(text(fileOf(content))));
    expectSameRows(await rowsOf(anew, { state }), rows.slice(2000));
  });

  it.each([true, false])('is read without ranges (with a length: %s)', async (length) => {
    const large = Buffer.concat(Array(6).fill(content));
    const { url } = await listen(serving({ a: large }, { ranges: false, etag: false, length }));
    const [remote, local] = [text(`${url}/a`), text(fileOf(large))];
    expect(await fingerprint(remote)).toEqual(await fingerprint(local));
    const pass = { partition: 5, partitions: 9, limit: 1500 };
    expectSameRows(await rowsOf(remote, pass), await rowsOf(local, pass));
  });

  it('is read as it is stored, though the server calls that an encoding', async () => {
    const { url } = await listen((request, response) => {
      response.setHeader('content-encoding', 'gzip');
      response.end(begin(request, response, gzipSync(content)));
    });
    expectSameRows(await rowsOf(text(`${url}/a.gz`)), rows);
  });

  it('follows a redirect once, and sends its password and query to no other host', async () => {
    const other = await listen(serving({ b: content }));
    const { url, requests } = await listen((_, response) =>
      response.writeHead(307, { location: `${other.url}/b` }).end(),
    );
    expectSameRows(await rowsOf(text(`${url.replace('//', '//me:secret@')}/a?k=secret`)), rows);
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([
      `Basic ${btoa('me:secret')}`,
    ]);
    for (const { url, headers } of other.requests) {
      expect(inspect([url, headers])).not.toMatch(/secret|authorization/);
    }
  });

  it('keeps its password on a redirect that names its own server in full', async () => {
    const { url } = await listen((request, response) => {
      if (nameOf(request) === 'a') return response.writeHead(301, { location: `${url}/b` }).end();
      const isKnown = request.headers.authorization === `Basic ${btoa('me:se@cret')}`;
      response.end(begin(request, response, isKnown ? 'row' : undefined));
    });
    expect(await rowsOf(text(`${url.replace('//', '//me:se%40cret@')}/a`))).toEqual(['row']);
  });

  it('may have white space or a byte-order mark around it, as in a saved list', async () => {
    const { url } = await listen(serving({ a: 'a', b: 'b' }));
    expect(await rowsOf(text([`\ufeff${url}/a\r`, ` ${url}/b?k=v `]))).toEqual(['a', 'b']);
  });
});

describe('a server that fails for a while', () => {
  it('is asked again no sooner than Retry-After says', async () => {
    hurry();
    const times: number[] = [];
    const { url } = await listen((request, response) => {
      if (times.push(Date.now()) === 1) return response.writeHead(429, { 'retry-after': 1 }).end();
      if (times.length % 3 > 0) return response.writeHead(503).end();
      response.end(begin(request, response, 'a'));
    });
    expect(await rowsOf(text(`${url}/a`))).toEqual(['a']);
    expect(times[1] - times[0]).toBeGreaterThan(950);
  });

  it('is asked again where a redirect leads, once that place fails', async () => {
    hurry();
    const [lost, sound] = [await listen(serving({ a: 'a' })), await listen(serving({ a: 'a' }))];
    let mirror = lost;
    const { url } = await listen((_, response) =>
      response.writeHead(302, { location: `${mirror.url}/a` }).end(),
    );
    const plan = await text(`${url}/a`)[PLAN]();
    lost.server.close().closeAllConnections();
    mirror = sound;
    expect(await rowsOf({ [PLAN]: () => plan })).toEqual(['a']);
  });

  it('is not blamed for the time in which this thread is busy', async () => {
    hurry({ silenceMillis: 100, silences: 1 });
    const work = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120);
    const { url } = await listen((request, response) => {
      response.end(begin(request, response, 'a'));
      work();
    });
    expect(await rowsOf(text(`${url}/a`))).toEqual(['a']);
  });

  it.each(['breaks', 'stalls'])('is asked for the rest of a body that %s', async (fault) => {
    hurry({ silenceMillis: 200, silences: 10 });
    const cuts: number[] = [];
    const { url, requests } = await listen((request, response) => {
      const body = begin(request, response, content);
      if (body.length < 900_000) return response.end(body);
      cuts.push(startOf(request) + 800_000);
      response.write(body.subarray(0, 800_000), () => fault === 'breaks' && request.socket.end());
    });
    expectSameRows(await rowsOf(text(`${url}/a`)), rows);
    // What had come but was not yet taken from the socket is lost with it.
    const starts = requests.map(startOf);
    expect(starts.some((start) => start > 0 && start <= cuts[0])).toBe(true);
  });
});

describe('an error', () => {
  it.each([
    [401, 'UNREADABLE_FILE', /denied.*401/],
    [403, 'UNREADABLE_FILE', /denied.*403/],
    [404, 'NO_FILES', /404/],
    [500, 'UNREADABLE_FILE', /500.*tried/],
    [302, 'UNREADABLE_FILE', /redirects more than/],
    [429, 'UNREADABLE_FILE', /wait of 86400 s/],
  ])('names the status %d and the file, and no secret', async (status, code, message) => {
    hurry();
    const { url } = await listen((request, response) => {
      const headers = { location: request.url, 'retry-after': status === 429 ? 86_400 : 0 };
      response.writeHead(status, headers).end(request.url);
    });
    const source = text(`${url.replace('//', '//me:secret@')}/a.txt?signature=secret`);
    const error = await read(source).catch((error) => error);
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
    expect(error.message).toContain(`${url}/a.txt`);
    expect(inspect(error, { depth: null })).not.toContain('secret');
  });

  it('shows nothing of a URL that is not valid', async () => {
    const error = await read(text('http://me:se/cret@127.0.0.1/a')).catch((error) => error);
    expect(error.code).toBe('INVALID_ARGUMENT');
    expect(inspect(error)).not.toContain('cret@');
  });

  it.each([
    '"https://127.0.0.1/a?k=secret"',
    'zip://a.txt::https://127.0.0.1/a.zip?k=secret',
    'simplecache::https://me:secret@127.0.0.1/a',
    "pipe:curl -H 'Authorization: Bearer secret' https://127.0.0.1/a{0..3}.tar",
    'hf://me:secret@datasets/owner/name/a',
  ])('shows no secret of %s', async (name) => {
    const error = await (async () => read(text(name)))().catch((error) => error);
    expect(error.code).toBe('INVALID_ARGUMENT');
    expect(inspect(error)).not.toContain('secret');
  });

  it.each(['head', 'body'])('says that the server stalled before the %s', async (part) => {
    hurry({ silenceMillis: 50 });
    const { url } = await listen((request, response) => {
      if (part === 'head') return;
      begin(request, response, content);
      response.flushHeaders();
    });
    await expectRefusal(text(`${url}/a`), 'UNREADABLE_FILE', /stalled/);
  });

  it('says that the server hangs up', async () => {
    hurry();
    const { url } = await listen((request) => request.socket.destroy());
    await expectRefusal(text(`${url}/a`), 'UNREADABLE_FILE', /ECONNRESET/);
  });

  it.each([
    ['its ETag', {}, 'two'],
    ['its size', { etag: false }, 'three'],
    ['a shorter body', { etag: false, ranges: false, length: false }, 'a'],
    ['a longer body', { etag: false, ranges: false, length: false }, 'three'],
  ])('comes when %s shows that a file has changed', async (_, options, next) => {
    const files = { a: 'one' };
    const { url } = await listen(serving(files, options));
    const plan = await text(`${url}/a`)[PLAN]();
    files.a = next;
    await expectRefusal({ [PLAN]: () => plan }, 'WRONG_DATA', /changed/);
    expect(await fingerprint(text(`${url}/a`))).not.toEqual(plan.fingerprint);
  });
});

describe('looking ahead', () => {
  const pass = { partition: 0, partitions: 1, shuffle: false, key: epochKey(0, 0), skip() {} };
  const block = content.subarray(0, 1_000_000);

  /** Opens files on a server that holds back every large body but the first. */
  async function openOnSlowServer(files: string, size: number) {
    const file = Buffer.alloc(size, block);
    let isPlanned = false;
    const held = new Set<unknown>();
    const asked = { bytes: 0 };
    const { url } = await listen((request, response) => {
      const body = begin(request, response, file, { etag: false });
      if (!isPlanned || body.length < 200_000) return response.end(body);
      asked.bytes += body.length;
      held.add(response);
      response.on('close', () => held.delete(response));
      if (nameOf(request) === 'a0' && startOf(request) === 0) response.end(body);
    });
    const plan = await text(`${url}/${files}`)[PLAN]();
    isPlanned = true;
    const cursor = await plan.open(pass, undefined);
    return { cursor, held, asked };
  }

  it.each([
    ['blocks', 'a0', 48e6],
    ['files', 'a{0..99}', 500_000],
  ])('goes across %s within a bound, and ends with the cursor', async (_, files, size) => {
    const { cursor, held, asked } = await openOnSlowServer(files, size);
    expect(await cursor.next()).toBe(rows[0]);
    await vi.waitFor(() => expect(held.size).toBeGreaterThan(24), 20_000);
    expect(asked.bytes).toBeLessThan(36e6);
    await cursor.close();
    await vi.waitFor(() => expect(held.size).toBe(0), 5000);
  });

  it('keeps to that bound for files of a few chunks under interleave', async () => {
    const file = gzipSync(Buffer.alloc(2.4e6, block), { level: 0 });
    let asked = -Infinity;
    const { url } = await listen((request, response) => {
      const body = begin(request, response, file, { etag: false });
      if (Number(nameOf(request)) >= 32) asked += body.length;
      response.end(body);
    });
    const plan = await text(`${url}/{0..99}`, { interleave: 32 })[PLAN]();
    asked = 0;
    const cursor = await plan.open(pass, undefined);
    for (let row = 0; row < 3200; row++) await cursor.next();
    await vi.waitFor(() => expect(asked).toBeGreaterThan(20e6), 20_000);
    await new Promise((resolve) => setTimeout(resolve, 300));
    await cursor.close();
    expect(asked).toBeLessThan(36e6);
  });

  it('holds no zstd window for a file before its turn', async () => {
    const names = Array.from({ length: 24 }, (_, i) => String(i));
    const serve = serving(Object.fromEntries(names.map((name) => [name, storedFrame(name, 27)])));
    // The later files come first, and the decoder has no room for all their windows.
    const { url } = await listen((request, response) =>
      setTimeout(serve, nameOf(request) === '0' ? 300 : 0, request, response),
    );
    expect(await rowsOf(text(`${url}/{0..23}`))).toEqual(names);
  });

  it.each([true, false])('gives all of a large zstd file (with ranges: %s)', async (ranges) => {
    const { url } = await listen(serving({ a: 'a', b: storedFrame(content) }, { ranges }));
    expectSameRows(await rowsOf(text(`${url}/{a,b}`)), ['a', ...rows]);
  });

  it('passes over the pieces that were finished before a resume', async () => {
    const files = { 0: rows.slice(0, 20).join('\n'), 1: '1', 2: '2', 3: '3\n3\n3', 4: '4' };
    const { url, requests } = await listen(serving(files));
    const plan = await text(`${url}/{0..4}`, { interleave: 2 })[PLAN]();
    const source = { [PLAN]: () => plan };
    const all = await rowsOf(source);
    const limit = all.indexOf('3') + 1;
    const { state } = await read(source, { limit });
    const before = requests.length;
    expect(await rowsOf(source, { state })).toEqual(all.slice(limit));
    expect(new Set(requests.slice(before).map(nameOf))).toEqual(new Set('034'));
  });

  it("keeps a later file's error until the rows before it are given", async () => {
    const { url } = await listen(serving({ a: 'a', b: 'PK\x03\x04' }));
    expect(await rowsOf(text(`${url}/{a,b}`), { limit: 1 })).toEqual(['a']);
    await expectRefusal(text(`${url}/{a,b}`), 'UNREADABLE_FILE', /zip/);
  });
});
