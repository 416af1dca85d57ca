import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { newFolder } from '../folders.js';
import { read, samplesOf } from './pages.js';

interface RunOptions {
  /** Added to this process's environment. */
  env?: Record<string, string>;
  /** Asked every 5 ms, with the standard output so far. The first truthy answer sends `signal`. */
  killWhen?: (stdout: string) => unknown;
  /** Default: SIGKILL. */
  signal?: NodeJS.Signals;
}

/** Links in this checkout and its packages, or those of the project that DOGEAR_INSTALL names. */
function install(modules: string) {
  const { DOGEAR_INSTALL } = process.env;
  if (DOGEAR_INSTALL) return symlinkSync(resolve(DOGEAR_INSTALL, 'node_modules'), modules);
  mkdirSync(modules);
  symlinkSync(resolve('.'), join(modules, 'dogear'));
  for (const name of readdirSync('node_modules')) {
    symlinkSync(resolve('node_modules', name), join(modules, name));
  }
}

/** Writes the files that docs/guides/NAME.md prints into a project that lasts for one test. */
export function openGuide(name: string) {
  const folder = newFolder();
  const path = (file: string) => join(folder, file);

  function write(file: string, content: string | Uint8Array) {
    mkdirSync(dirname(path(file)), { recursive: true });
    writeFileSync(path(file), content);
  }

  /** Runs `node ...args` there. Rejects unless it exits with 0, or is stopped by `killWhen`. */
  async function node(args: string[], { env, killWhen, signal = 'SIGKILL' }: RunOptions = {}) {
    const child = spawn(process.execPath, args, {
      cwd: folder,
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const closed = once(child, 'close');
    let [stdout, stderr] = ['', ''];
    child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
    while (killWhen && !child.killed && child.exitCode === null && child.signalCode === null) {
      if (await killWhen(stdout)) child.kill(signal);
      else await sleep(5);
    }
    const [status, endedBy] = await closed;
    const ending: number | NodeJS.Signals = endedBy ?? status;
    const stopped = signal === 'SIGKILL' ? ending === signal : child.killed;
    if (killWhen ? !stopped : ending !== 0) {
      const unkilled = killWhen ? ' before it was killed' : '';
      throw new Error(`node ${args.join(' ')} ended with ${ending}${unkilled}\n${stdout}${stderr}`);
    }
    return { ending, stdout, stderr };
  }

  install(path('node_modules'));
  for (const sample of samplesOf(`docs/guides/${name}.md`)) {
    if (sample.isFile) write(sample.name, sample.code);
  }
  return {
    path,
    write,
    read: (file: string) => read(path(file)),
    node,
    /** Runs `npx dogear ...args` there, as `node` does. */
    dogear: (args: string[], options?: RunOptions) =>
      node(['node_modules/dogear/dist/lib/cli/main.js', ...args], options),
  };
}
