import { execFile } from 'node:child_process';
import { utimesSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { text } from '../../lib/data/files/formats/text.js';
import { PLAN } from '../../lib/data/plan.js';
import { expectRefusal, fileOf, fingerprint, read, rowsOf } from '../data/files/reading.js';
import { anyParquetFiles, anyTextFiles, runs, type Place } from '../data/files/resuming.js';
import { newFolder } from '../folders.js';
import { startNginx } from './nginx.js';

const folder = newFolder(afterAll);
let nginx: Awaited<ReturnType<typeof startNginx>>;
beforeAll(async () => void (nginx = await startNginx(folder)), 60_000);
afterAll(() => nginx?.stop());

describe.each([
  ['with ranges', ''],
  ['without ranges', '/whole'],
  ['behind a redirect', '/moved'],
])('files on nginx %s give each row once, wherever a reading stops', (_, path) => {
  const place: Place = (files) => {
    const names = Object.keys(files);
    // Braces around one name would be part of it.
    return `${nginx.url}${path}/${nginx.put(files)}/{${[...names, names[0]]}}`;
  };
  it('as small text', () => fc.assert(anyTextFiles('small', place), runs(0.05)));
  it('as large text', () => fc.assert(anyTextFiles('large', place), runs(0.02)));
  it('as Parquet', () => fc.assert(anyParquetFiles(place), runs(0.03)));
});

describe('a file on nginx', () => {
  it('is read as it is where the server would compress it, and may be empty', async () => {
    const name = nginx.put({ a: 'one\ntwo\n', b: '' });
    expect(await rowsOf(text(`${nginx.url}/gzip/${name}/{a,b}`))).toEqual(['one', 'two']);
  });

  it('resumes under a new signature, and is refused under a bad one', async () => {
    const url = `${nginx.url}/signed/${nginx.put({ a: 'one\ntwo\n' })}/a`;
    const [first, second] = [text(`${url}?key=valid1`), text(`${url}?key=valid2`)];
    expect(await fingerprint(second)).toEqual(await fingerprint(first));
    const { state } = await read(first, { limit: 1 });
    expect(await rowsOf(second, { state })).toEqual(['two']);
    await expectRefusal(text(`${url}?key=expired`), 'UNREADABLE_FILE', /^(?!.*expired).*403/);
    await expectRefusal(text(`${url}b?key=valid`), 'NO_FILES', /404/);
  });

  it('is refused when it changes between requests, and has another fingerprint', async () => {
    const name = nginx.put({ a: 'one\n' });
    // nginx makes its ETag of the size and the mtime in seconds.
    utimesSync(`${nginx.root}/${name}/a`, 1000, 1000);
    const source = text(`${nginx.url}/${name}/a`);
    const plan = await source[PLAN]();
    writeFileSync(`${nginx.root}/${name}/a`, 'two\n');
    await expectRefusal({ [PLAN]: () => plan }, 'WRONG_DATA', /changed/);
    expect(await fingerprint(source)).not.toEqual(plan.fingerprint);
  });

  it('is read over HTTPS on workers, but only with a certificate that is trusted', async () => {
    const url = `${nginx.secureUrl}/${nginx.put({ a: 'one\ntwo\n' })}/a`;
    await expectRefusal(text(url), 'UNREADABLE_FILE', /SELF_SIGNED.*certificate/);
    const dist = new URL('../../dist/lib/', import.meta.url);
    const dataset = fileOf(
      `import { text } from '${dist}data/index.js'; export default () => text('${url}');`,
      'dataset.mjs',
    );
    const program = fileOf(
      `import { DataLoader } from '${dist}loader/index.js';
      const loader = new DataLoader({ dataset: process.argv[2], workers: 2 });
      for await (const batch of loader) console.log(batch.join());
      await loader.close();`,
      'program.mjs',
    );
    const env = { ...process.env, NODE_EXTRA_CA_CERTS: nginx.certificate };
    const { stdout } = await promisify(execFile)(process.execPath, [program, dataset], { env });
    expect(stdout).toBe('one,two\n');
  });
});
