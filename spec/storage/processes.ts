import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

/** Starts a process that runs `body` with `storage` open at `location`, and `args` at hand. */
export function startWith(location: string, body: string, ...args: string[]) {
  const program = `
    import { openStorage } from 'dogear/storage';
    const [location, ...args] = process.argv.slice(1);
    const storage = await openStorage(location);
    ${body}`;
  return spawn(process.execPath, ['--input-type=module', '-e', program, location, ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
}

/** Gives what the process printed. */
export async function runWith(location: string, body: string, ...args: string[]): Promise<string> {
  const child = startWith(location, body, ...args);
  const [output, [status]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  if (status !== 0) throw new Error(`The process ended with ${status}.`);
  return output.trim();
}
