import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';

const CHANGE_AT = 50;
const folder = newFolder(afterAll);

/** The lines that a run prints. It is killed at the first that starts with `killAt`. */
async function run(name, steps, killAt) {
  const args = [
    'dist/examples/pretraining/main.js',
    join(folder, name),
    `${steps}`,
    `${CHANGE_AT}`,
  ];
  const child = spawn(process.execPath, ['--disable-warning=MIX_CHANGED', ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const lines = [];
  for await (const line of createInterface(child.stdout)) {
    lines.push(line);
    if (killAt && line.startsWith(killAt)) child.kill('SIGKILL');
  }
  return lines;
}

describe('the pretraining example', () => {
  it('reads the same tokens through a kill, and changes its mix part-way', async () => {
    const killed = await run('killed', 1_000_000, 'Saved step 20');
    // The kill may have come a few saves late.
    const steps = Number(/\d+/.exec(killed.at(-1))) + 100;
    const resumed = await run('killed', steps);
    const calm = await run('calm', steps);
    expect(resumed[0]).toMatch(/^Starting from step [1-9]/);
    expect(resumed.slice(-3)).toEqual(calm.slice(-3));
    const [prose, code] = calm.at(-2).match(/\d+/g).map(Number);
    expect(prose + code).toBe(16 * steps);
    // The 500 blocks in the shuffle buffer were drawn under the first weights too.
    const early = 16 * CHANGE_AT + 500;
    const expected = 0.75 * early + 0.25 * (16 * steps - early);
    expect(prose / (16 * steps)).toBeCloseTo(expected / (16 * steps), 1);
  });
});
