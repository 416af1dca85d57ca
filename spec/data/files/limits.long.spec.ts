import { execFileSync } from 'node:child_process';
import { chmodSync, linkSync, renameSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { text } from '../../../lib/data/files/formats/text.js';
import { PLAN } from '../../../lib/data/plan.js';
import { DataLoader } from '../../../lib/loader/index.js';
import { expectRefusal, fileOf, rowsOf } from './reading.js';
import { listen, serving } from './server.js';

describe('a file that keeps its size and mtime in mid-epoch', () => {
  const write = (file: string, content: string) => {
    writeFileSync(file, content);
    utimesSync(file, 1000, 1000);
  };
  async function planned(content = 'one\n') {
    const file = fileOf('');
    write(file, content);
    const plan = await text(file)[PLAN]();
    // The file system's clock moves in steps.
    const { ctimeMs } = statSync(file);
    await vi.waitFor(() => expect(statSync(fileOf('')).ctimeMs).toBeGreaterThan(ctimeMs));
    return { file, source: { [PLAN]: () => plan } };
  }

  it.each<[string, (file: string) => void]>([
    ['written over', (file) => write(file, 'two\n')],
    ['written over with another mode', (file) => (write(file, 'two\n'), chmodSync(file, 0o400))],
    ['replaced', (file) => (write(`${file}.new`, 'two\n'), renameSync(`${file}.new`, file))],
  ])('is refused when it is %s', async (_, change) => {
    const { file, source } = await planned();
    change(file);
    await expectRefusal(source, 'WRONG_DATA', /changed/);
  });

  it('is refused when one byte between its samples is written over', async () => {
    const line = `${'x'.repeat(2 ** 16 - 1)}\n`;
    const { file, source } = await planned(line.repeat(272));
    write(file, `${line}y${line.slice(1)}${line.repeat(270)}`);
    await expectRefusal(source, 'WRONG_DATA', /may have changed/);
  });

  it.each<[string, (file: string) => void]>([
    ['given the mode that it has', (file) => chmodSync(file, statSync(file).mode)],
    ['replaced by a copy', (file) => (write(`${file}.2`, 'one\n'), renameSync(`${file}.2`, file))],
  ])('is read on when it is %s', async (_, change) => {
    const { file, source } = await planned();
    change(file);
    expect(await rowsOf(source)).toEqual(['one']);
  });

  it('is read on when it only gets another mode or link', async () => {
    const { file, source } = await planned();
    chmodSync(file, 0o400);
    expect(await rowsOf(source)).toEqual(['one']);
    linkSync(file, `${file}.backup`);
    expect(await rowsOf(source)).toEqual(['one']);
  });
});

describe('many partitions', () => {
  it('look for their files once', async () => {
    const { url, requests } = await listen(serving({ a: 'a\n', b: 'b\n' }));
    await using loader = new DataLoader({ dataset: () => text(`${url}/{a,b}`), partitions: 48 });
    for await (const batch of loader) expect(batch).toEqual(['a', 'b']);
    expect(requests.filter(({ headers }) => headers.range === 'bytes=0-0')).toHaveLength(2);
  });

  it('need only a few open files', () => {
    const dist = new URL('../../../dist/lib/', import.meta.url);
    const program = fileOf(
      `import { text } from '${dist}data/index.js';
      import { DataLoader } from '${dist}loader/index.js';
      let rows = 0;
      const loader = new DataLoader({ dataset: () => text(process.argv[2]), partitions: 1024 });
      for await (const batch of loader) rows += batch.length;
      console.log(rows);`,
      'program.mjs',
    );
    const file = fileOf(`${'x'.repeat(499)}\n`.repeat(4000));
    const command = ['-c', 'ulimit -n 256 && exec "$@"', 'sh', process.execPath, program, file];
    expect(Number(execFileSync('sh', command))).toBe(4000);
  });
});
