import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, vi } from 'vitest';
import { mix, text } from '../../../dist/lib/data/index.js';
import { PLAN } from '../../../dist/lib/data/plan.js';
import { DataLoader } from '../../../dist/lib/loader/index.js';
import { expectRefusal, fileOf, read, rowsOf } from './reading.js';
import { startHub } from './server.js';

const named = (...names: string[]) => Object.fromEntries(names.map((name) => [name, name]));
const TOKEN = 'hf_secretToken';

describe('a dataset on the Hub', () => {
  it('is matched by globs as a folder is, over several pages', async () => {
    const names = ['d/a.txt', 'd/b c#%.TXT', 'd/e.txt', 'd/in/f.txt', 'd/g.csv', 'top.txt'];
    const { url } = await startHub({ ...named(...names), 'z.gz': gzipSync('packed') });
    expect(await rowsOf(text(`${url}/d/*.txt`))).toEqual(names.slice(0, 3));
    expect(await rowsOf(text(`${url}/**/*.txt`))).toEqual([...names.slice(0, 4), 'top.txt']);
    expect(await rowsOf(text(`${url}/{z.gz,d/in/*}`))).toEqual(['packed', names[3]]);
    for (const name of names) expect(await rowsOf(text(`${url}/${name}`))).toEqual([name]);
    for (const glob of ['d/*.json', 'd/none', 'none/*', 'd']) {
      await expectRefusal(text(`${url}/${glob}`), 'NO_FILES', /hf:\/\/datasets\/owner\/name/);
    }
  });

  it('is read at a branch, a ref or a commit', async () => {
    const { url, commit, push } = await startHub({ a: 'first' });
    push({ a: 'second' });
    push({ a: 'converted' }, 'refs/convert/parquet');
    push({ a: 'branch' }, 'my/branch');
    const revisions = [commit, 'main', 'refs/convert/parquet', 'my%2Fbranch'];
    const source = text(revisions.map((revision) => `${url}@${revision}/a`));
    expect(await rowsOf(source)).toEqual(['first', 'second', 'converted', 'branch']);
    await expectRefusal(text(`${url}@none/a`), 'NO_FILES', /RevisionNotFound/);
    await expectRefusal(text('hf://models/owner/name/a'), 'INVALID_ARGUMENT', /hf:\/\/datasets/);
  });

  it('is planned without a request for any file, and resolves each file once', async () => {
    const { url, hub, expire } = await startHub({ a: 'row\n'.repeat(900_000) });
    const resolved = () => hub.requests.filter(({ url }) => url?.includes('/resolve/')).length;
    const plan = await text(`${url}/a`)[PLAN]();
    expect(resolved()).toBe(0);
    const source = { [PLAN]: () => plan };
    await read(source, { limit: 600_000 });
    expect(resolved()).toBe(1);
    expire();
    expect(await rowsOf(source, { limit: 1 })).toEqual(['row']);
    expect(resolved()).toBe(2);
  });

  it('refuses a file that is compressed under a plain name', async () => {
    const { url } = await startHub({ 'a.txt': gzipSync('a') });
    await expectRefusal(text(`${url}/a.txt`), 'UNREADABLE_FILE', /gzip.*name/);
  });

  it('sends its token to the Hub alone, and shows it nowhere', async () => {
    const { url, cdn } = await startHub({ a: 'row' }, TOKEN);
    const loader = new DataLoader({ dataset: () => text(`${url}/a`) });
    for await (const batch of loader) expect(batch).toEqual(['row']);
    expect(JSON.stringify(loader.stateDict())).not.toContain('secret');
    await loader.close();
    expect(cdn.requests.length).toBeGreaterThan(0);
    expect(inspect(cdn.requests.map(({ headers }) => headers))).not.toContain(TOKEN);
    for (const [token, status] of [
      ['', 401],
      ['hf_secretOther', 403],
      ['hf_secret\nBroken', 'HF_TOKEN'],
    ] as const) {
      vi.stubEnv('HF_TOKEN', token);
      const error = await read(text(`${url}/a`)).catch((error) => error);
      expect(error.message).toContain(String(status));
      expect(error.message).toContain('HF_TOKEN');
      expect(inspect(error, { depth: null })).not.toContain('secret');
    }
  });
});

describe('a run', () => {
  const data = new URL('../../../dist/lib/data/index.js', import.meta.url);
  const dataset = fileOf(
    `import { text } from '${data}'; export default ({ args }) => text(args).map((row) => row);`,
    'dataset.mjs',
  );
  const all = async (loader: AsyncIterable<string[]>, most = Infinity) => {
    const rows: string[] = [];
    for await (const batch of loader) if (rows.push(...batch) >= most) break;
    return rows;
  };

  it('stays on its commit in later epochs, and after a resume on workers', async () => {
    const { url, push } = await startHub({ a: '1\n2\n3\n4' });
    const options = { dataset, args: `${url}/*`, batchSize: 1, partitions: 2 };
    await using first = new DataLoader<string, string>(options);
    expect(await all(first, 1)).toEqual(['1']);
    const state = JSON.parse(JSON.stringify(first.stateDict()));
    push({ a: 'new', b: 'rows' });
    await using resumed = new DataLoader<string, string>({ ...options, workers: 2 });
    resumed.loadStateDict(state);
    for (const loader of [first, resumed]) {
      expect(await all(loader)).toEqual(['2', '3', '4']);
      expect(await all(loader)).toEqual(['1', '2', '3', '4']);
    }
    await using fresh = new DataLoader<string, string>(options);
    expect(await all(fresh)).toEqual(['new', 'rows']);
  });

  it('stays on its commit in the branches of a mix', async () => {
    const { url, push } = await startHub({ a: 'a', b: 'b' });
    const dataset = () => mix([text(`${url}/a`), text(`${url}/b`)], { until: 'all' });
    await using loader = new DataLoader({ dataset });
    expect(new Set(await all(loader))).toEqual(new Set('ab'));
    push({ a: 'new', b: 'rows' });
    expect(new Set(await all(loader))).toEqual(new Set('ab'));
  });
});
