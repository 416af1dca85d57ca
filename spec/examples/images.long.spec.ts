import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';

/** Runs the example to its end, or kills it at its first save. Gives all that it printed. */
async function train(args: string[], isKilled = false): Promise<string> {
  const flags = ['--epochs', '4', '--save-every', '3'];
  const child = spawn(process.execPath, ['dist/examples/images/main.js', ...args, ...flags]);
  const closed = once(child, 'close');
  let output = '';
  child.stderr.on('data', (text) => (output += text));
  for await (const line of createInterface(child.stdout)) {
    output += `${line}\n`;
    if (isKilled && line.startsWith('Saved')) child.kill('SIGKILL');
  }
  await closed;
  return output;
}

describe('The example that trains on images', () => {
  it('learns, skips a broken file, and ends alike after a kill', { timeout: 300_000 }, async () => {
    const folder = newFolder();
    const tree = `${folder}/images`;
    execFileSync(process.execPath, [
      'dist/examples/images/write-digits.js',
      tree,
      '--per-digit',
      '20',
    ]);
    writeFileSync(`${tree}/3/broken.JPG`, 'not an image');

    const whole = await train([tree, `${folder}/whole`, '--workers', '0']);
    const accuracies = [...whole.matchAll(/accuracy of (\d\.\d+)/g)].map((match) =>
      Number(match[1]),
    );
    expect(Math.max(...accuracies.slice(-3)), whole).toBeGreaterThan(0.5);
    expect(whole).toMatch(/broken\.JPG/);

    await train([tree, `${folder}/killed`, '--workers', '0'], true);
    const resumed = await train([tree, `${folder}/killed`, '--workers', '1']);
    expect(resumed).toMatch(/Resuming at step [1-9]/);
    expect(resumed).toContain(/Weights: \w+/.exec(whole)?.[0] ?? 'the weights');
  });
});
