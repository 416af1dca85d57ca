import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

/** A Python script that greets with one line of JSON, and answers each such line with another. */
export interface Python<Greeting> {
  greeting: Greeting;
  ask<Answer>(question: object): Promise<Answer>;
  close(): void;
}

/** `script` is relative to the folder `bench`. */
export async function startPython<Greeting>(
  python: string,
  script: string,
): Promise<Python<Greeting>> {
  const path = fileURLToPath(new URL(`../../bench/${script}`, import.meta.url));
  const child = spawn(python, ['-B', path], { stdio: ['pipe', 'pipe', 'inherit'] });
  await once(child, 'spawn');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const reply = async <T>(): Promise<T> => {
    const line = await lines.next();
    if (line.done) throw new Error(`${python} stopped. It needs torch and torchdata.`);
    return JSON.parse(line.value);
  };
  return {
    greeting: await reply(),
    ask(question) {
      child.stdin.write(`${JSON.stringify(question)}\n`);
      return reply();
    },
    close: () => child.stdin.end(),
  };
}
