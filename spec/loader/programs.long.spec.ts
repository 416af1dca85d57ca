/** Whole programs, run as users run them. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import ts from 'typescript';
import { describe, expect, it, vi } from 'vitest';
import { newFolder } from '../folders.js';
import { MODES } from './drive.js';

const DATASETS = new URL('datasets.js', import.meta.url);

/** A folder in which Dogear and the named packages are installed. */
function project(files, packages = []) {
  const folder = newFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(resolve('.'), join(folder, 'node_modules/dogear'));
  for (const name of packages) {
    symlinkSync(resolve('node_modules', name), join(folder, 'node_modules', name));
  }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

const node = async (cwd, ...args) =>
  (await promisify(execFile)(process.execPath, args, { cwd, timeout: 50_000 })).stdout.trim();

const program = (options, body) => `
  import { DataLoader } from 'dogear/loader';
  const loader = new DataLoader({ dataset: '${DATASETS}', ...${JSON.stringify(options)} });
  ${body}`;
const evaluate = (...parts) => ['--input-type=module', '-e', program(...parts)];
const endless = { kind: 'indexed', size: 1e12, host: true };

/** A zombie has ended, though whoever adopted it may never collect it. */
function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

describe.each(MODES)('a program: %s', (_, hosting) => {
  it('ends by itself without close(), but not while it waits for a batch', async () => {
    const body =
      'for await (const batch of loader) if (loader.step === 5) break; console.log("end")';
    expect(await node('.', ...evaluate({ args: endless, ...hosting }, body))).toBe('end');
  });

  it('runs a signal handler before the batch after a long one', async () => {
    const body = `let stop = false;
      process.on('SIGTERM', () => (stop = true));
      for await (const batch of loader) {
        if (stop) break;
        if (loader.step === 50) process.kill(process.pid, 'SIGTERM');
        if (loader.step === 50) for (const end = Date.now() + 20; Date.now() < end; );
      }
      console.log(loader.step);`;
    expect(await node('.', ...evaluate({ args: endless, ...hosting }, body))).toBe('51');
  });
});

describe('a loader that is dropped without close()', () => {
  const threads = `const threads = new Set();
    process.on('worker', (thread) => threads.add(thread.on('exit', () => threads.delete(thread))));
    const { signal } = new AbortController();
    async function use() {
      const dataset = 'data:text/javascript,export default () => ({ length: 1e9, get: (i) => i })';
      const loader = new DataLoader({ dataset, workers: 1, signal });
      for await (const batch of loader) break;
    }`;

  it('ends its workers, before many have piled up', async () => {
    const body = `${threads}
      let most = 0;
      for (let i = 0; i < 16; i++) most = Math.max(most, await use() ?? threads.size);
      console.log(most);`;
    expect(Number(await node('.', ...evaluate({}, body)))).toBeLessThan(12);
  });

  it('keeps them for as long as a loop has it', async () => {
    const body = `${threads}
      const options = { dataset: '${DATASETS}', args: ${JSON.stringify(endless)}, workers: 1 };
      const batches = new DataLoader(options)[Symbol.asyncIterator]();
      await Promise.all([batches.next(), use()]);
      for (; threads.size > 1; gc()) await new Promise((resolve) => setTimeout(resolve, 10));
      for (let i = 0; i < 100; i++) await batches.next();
      console.log(threads.size);`;
    expect(await node('.', '--expose-gc', ...evaluate({}, body))).toBe('1');
  });
});

describe('what a loader costs', () => {
  it.each([0, 1])('frees large rows while they are young, with %i workers', async (workers) => {
    const rows = '{ length: 6400, get: () => new Uint8Array(150_000) }';
    const options = { dataset: `data:text/javascript,export default () => (${rows})`, workers };
    const body = 'for await (const batch of loader);';
    const flags = ['--trace-gc', '--no-concurrent-array-buffer-sweeping'];
    const trace = await node('.', ...flags, ...evaluate(options, body));
    const [minor, major] = ['Scavenge', 'Mark-'].map((kind) => trace.split(kind).length - 1);
    expect(8 * major).toBeLessThan(minor);
  });

  it('loads no code for deltas on a worker whose dataset has no state', async () => {
    const folder = project({
      'scripts.mjs': `
        import { Session } from 'node:inspector';
        export default () => ({
          length: 1,
          get() {
            const [session, urls] = [new Session(), []];
            session.connect();
            session.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url));
            session.post('Debugger.enable');
            session.disconnect();
            return urls.join();
          },
        });`,
    });
    const options = { dataset: join(folder, 'scripts.mjs'), workers: 1 };
    const body = 'for await (const [urls] of loader) console.log(urls);';
    const scripts = await node('.', ...evaluate(options, body));
    expect(scripts).toContain('producer.js');
    expect(scripts).not.toMatch(/tracker\.js|immer|fast-equals/);
  });
});

describe('worker processes', () => {
  async function start(args, body = '') {
    const options = { args, workers: 2, mode: 'process', batchSize: 2, prefetch: 2 };
    const report = `for await (const rows of loader) { console.log(rows[0].pid, rows[1].pid); break; }`;
    const code = evaluate(options, `${body}; ${report}; setInterval(() => {}, 1000);`);
    const parent = spawn(process.execPath, code, { detached: true, stdio: 'pipe' });
    const lines = createInterface(parent.stdout);
    const pids = (await once(lines, 'line'))[0].split(' ').map(Number);
    expect(pids.map(isRunning)).toEqual([true, true]);
    return { parent, lines, pids };
  }

  it('end when their parent is killed, even one that is stuck in a loop', async () => {
    const { parent, pids } = await start({ ...endless, faults: { 4: 'spin' } });
    parent.kill('SIGKILL');
    await vi.waitFor(() => expect(pids.filter(isRunning)).toEqual([]), { timeout: 30_000 });
  });

  it.each(['SIGINT', 'SIGTERM'])('leave a %s of the group to their parent', async (signal) => {
    const body = `process.on('${signal}', async () => {
      for await (const rows of loader) if (loader.step === 50) {
        console.log(rows[0].pid, rows[1].pid);
        process.exit();
      }
    })`;
    const { parent, lines, pids } = await start(endless, body);
    process.kill(-parent.pid, signal);
    expect(await once(lines, 'line')).toEqual([pids.join(' ')]);
  });
});

describe("a dataset's module", () => {
  const main = (from, type = '') => `
    import { DataLoader } from 'dogear/loader';
    import { valid } from '${from}';
    async function main() {
      for (const mode of ['thread', 'process']${type}) {
        for await (const rows of new DataLoader({ dataset: valid, workers: 1, mode })) console.log(...rows);
      }
    }
    main();`;
  const data = (url, word) => `
    import { defineDataset } from 'dogear/data';
    ${word}
    export default defineDataset(${url}, () => ['train']);
    export const valid = defineDataset(${url}, (): string[] => [Word.valid]);`;
  const ENUM = `enum Word { valid = 'valid' }`;

  it.each([
    ['the tsx command', 'module', ['node_modules/tsx/dist/cli.mjs']],
    ['--import tsx', 'module', ['--import', 'tsx']],
    ['tsx, as CommonJS', 'commonjs', ['node_modules/tsx/dist/cli.mjs']],
  ])('may be TypeScript under %s, and export two datasets', async (_, type, flags) => {
    const url = type === 'module' ? 'import.meta.url' : '__filename';
    const files = { 'main.ts': main('./data.js', ' as const'), 'data.ts': data(url, ENUM) };
    const folder = project({ ...files, 'package.json': JSON.stringify({ type }) }, ['tsx']);
    expect(await node(folder, ...flags, 'main.ts')).toBe('valid\nvalid');
  });

  it('may be TypeScript without tsx where Node strips types, and else says what to install', async () => {
    const folder = project({
      'data.mts': data('import.meta.url', `const Word = { valid: 'valid' };`),
      'main.mjs': `import { DataLoader } from 'dogear/loader';
        const loader = new DataLoader({ dataset: new URL('data.mts', import.meta.url), workers: 1 });
        try { for await (const rows of loader) console.log(...rows); }
        catch (error) { console.log(error.message); }`,
    });
    const expected = process.features.typescript ? /^train$/ : /install tsx/;
    expect(await node(folder, 'main.mjs')).toMatch(expected);
  });

  it('is refused if a worker might define its datasets in another order', async () => {
    const folder = project({
      'data.mjs': `import { setTimeout } from 'node:timers/promises';
        import { isMainThread } from 'node:worker_threads';
        import { defineDataset } from 'dogear/data';
        const define = (name, isLate) =>
          setTimeout(isLate ? 50 : 0).then(() => defineDataset(import.meta.url, () => [name]));
        export const [train, valid] =
          await Promise.all([define('train', !isMainThread), define('valid', isMainThread)]);`,
      'main.mjs': `import { DataLoader } from 'dogear/loader';
        import { train, valid } from './data.mjs';
        for (const dataset of [train, valid]) {
          await new DataLoader({ dataset, workers: 1 }).open().catch((e) => console.log(e.message));
        }`,
    });
    expect((await node(folder, 'main.mjs')).match(/awaits between its datasets/g)).toHaveLength(2);
  });

  it.each(['thread', 'process'])('is refused if it is the program itself: %s', async (mode) => {
    const folder = project({
      'main.mjs': `import { DataLoader } from 'dogear/loader';
        import { defineDataset } from 'dogear/data';
        export const dataset = defineDataset(import.meta.url, () => [1]);
        const loader = new DataLoader({ dataset, workers: 1, mode: '${mode}' });
        await loader.open().catch((error) => console.log(error.message));`,
    });
    expect(await node(folder, 'main.mjs')).toContain('in a module of its own');
  });
});

it('a misspelt args field or a wrong row type fails to compile', () => {
  const lines = [
    `import { defineDataset, type DatasetContext } from 'dogear/data';`,
    `import { DataLoader } from 'dogear/loader';`,
    `import { checkResumable } from 'dogear/testing';`,
    `const dataset = defineDataset('', async ({ args }: DatasetContext<{ size: number }>) => ({`,
    `  length: args.size, get: async (id: number) => ({ id }) }));`,
    `const words = function* () { yield 'word'; };`,
    `for await (const rows of new DataLoader({ dataset, args: { size: 1 } })) rows[0].id.toFixed();`,
    `for await (const rows of new DataLoader({ dataset: words })) rows[0].trim();`,
    `const split = defineDataset('', ({ args }: DatasetContext<{ of: 'a' | 'b' }>) => [args.of]);`,
    `new DataLoader({ dataset: split, args: { of: 'a' } });`,
    `new DataLoader({ dataset: new URL(''), args: { any: 'thing' } });`,
    `new DataLoader({ dataset: split, args: { of: 'c' } }); // wrong`,
    `new DataLoader<string, { n: number }>({ dataset: new URL(''), args: { n: 1 } });`,
    `await checkResumable(words); await checkResumable(dataset, { args: { size: 1 } });`,
    `new DataLoader({ dataset, args: { sise: 1 } }); // wrong`,
    `new DataLoader({ dataset, args: { size: 1, more: 2 } }); // wrong`,
    `new DataLoader({ dataset, args: { size: '1' } }); // wrong`,
    `new DataLoader({ dataset }); // wrong`,
    `new DataLoader({ dataset: words, batchsize: 1 }); // wrong`,
    `new DataLoader<{ id: string }, { size: number }>({ dataset, args: { size: 1 } }); // wrong`,
    `for await (const rows of new DataLoader({ dataset, args: { size: 1 } })) rows[0].name; // wrong`,
    `for await (const rows of new DataLoader({ dataset: words })) rows[0].toFixed(); // wrong`,
    `defineDataset('', () => 5); // wrong`,
    `await checkResumable(dataset); // wrong`,
    `await checkResumable(dataset, { args: { size: 1, more: 2 } }); // wrong`,
  ];
  const file = join(project({ 'main.mts': lines.join('\n') }), 'main.mts');
  const compiled = ts.createProgram([file], {
    strict: true,
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.esnext.d.ts'],
    types: ['node'],
    typeRoots: [resolve('node_modules/@types')],
  });
  const source = compiled.getSourceFile(file);
  const failing = compiled
    .getSemanticDiagnostics(source)
    .map(({ start }) => lines[source.getLineAndCharacterOfPosition(start).line]);
  expect([...new Set(failing)]).toEqual(lines.filter((line) => line.endsWith('// wrong')));
});
