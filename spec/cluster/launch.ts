import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, vi } from 'vitest';
import { newFolder } from '../folders.js';

const children: ChildProcess[] = [];
afterAll(() => children.forEach((child) => child.kill('SIGKILL')));

export const built = (path: string) =>
  fileURLToPath(new URL(`../../dist/${path}`, import.meta.url));

export const until = <T>(check: () => T) => vi.waitUntil(check, { timeout: 90_000, interval: 20 });

/** Starts Node, and follows it as a user at a terminal would. */
export function startNode(args: string[], options = {}) {
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const seen = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (seen.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (seen.stderr += text));
  const ended = once(child, 'close').then(([status, signal]) => ({ status, signal, ...seen }));
  children.push(child);

  /** Waits for `count` matches in the output, and gives the first group of each. */
  async function printed(pattern: RegExp, count = 1): Promise<string[]> {
    const find = () => [...(seen.stdout + seen.stderr).matchAll(new RegExp(pattern, 'g'))];
    let isOver = false;
    ended.then(() => (isOver = true));
    await until(() => find().length >= count || isOver);
    expect(find().length, seen.stdout + seen.stderr).toBeGreaterThanOrEqual(count);
    return find().map((match) => match[1]);
  }
  return { child, ended, printed };
}

export const startDogear = (args: string[], options = {}) =>
  startNode([built('lib/cli/main.js'), ...args], options);

/** A process that has ended, and that nobody has waited for, does not count. */
export function isAlive(pid: string | number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

export function recordOutput() {
  const chunks: Buffer[] = [];
  const output = new Writable({ write: (chunk, _, done) => (chunks.push(chunk), done()) });
  const bytes = () => Buffer.concat(chunks);
  return { output, bytes, lines: () => bytes().toString().split('\n').slice(0, -1) };
}

/** A folder with these files, which lasts for one test. */
export function writeFiles(files: Record<string, string | Uint8Array>): string {
  const folder = newFolder();
  for (const [path, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), contents);
  }
  return folder;
}

export const AWKWARD_ARGUMENTS = [
  ...['a b', '', "it's", '"', '$HOME', '$(echo no)', '`echo no`', '; echo no', '*', '~', '\\'],
  ...['two\nlines', 'é😀', '--ranks', '--help', '--version', "''", '#', '!', '{a,b}'],
];
