import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { newFolder } from '../folders.js';

const STEPS_PER_EPOCH = 20;

/** Runs the example to its end, or until it has saved `until.step` and gets `until.signal`. */
async function train(args: string[], until?: { step: number; signal: NodeJS.Signals }) {
  const child = spawn(process.execPath, ['dist/examples/train/main.js', ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  let [output, saved] = ['', 0];
  for await (const line of createInterface(child.stdout)) {
    output += `${line}\n`;
    saved = Number(/^Saved step (\d+)/.exec(line)?.[1] ?? saved);
    if (until && saved >= until.step && !child.killed) child.kill(until.signal);
  }
  const [status, signal] = await exited;
  const number = (pattern: RegExp) => Number(pattern.exec(output)?.[1]);
  return {
    ending: signal ?? status,
    saved,
    first: number(/ at step (\d+)/),
    trained: number(/Trained on (\d+)/),
    accuracy: number(/accuracy: ([\d.]+)/),
    best: /best model is that of (.*)/.exec(output)?.[1],
    weights: /Weights: (\w+)/.exec(output)?.[1],
  };
}

/** Interrupts the example with each of the signals, and expects it to end as an unbroken run does. */
export async function expectSameEnd(options: string[], signals: NodeJS.Signals[]) {
  const folder = newFolder();
  const flags = [...options, '--per-digit', '70', '--workers', '0', '--save-every', '20'];
  let saved = 0;
  let stoppedAt: number | undefined;
  for (const signal of signals) {
    // However slow the test is to send its signal, the run has not ended by then.
    const run = await train([folder, ...flags, '--epochs', '1000'], {
      step: saved + 9,
      signal,
    });
    expect(run.ending).toBe(signal === 'SIGKILL' ? signal : 1);
    expect(run.first).toBeGreaterThanOrEqual(saved);
    if (signal === 'SIGTERM') stoppedAt = run.first + run.trained;
    saved = run.saved;
  }

  const kept = await (await CheckpointStore.open(folder, { readOnly: true })).steps();
  const epochs = Math.floor((Math.max(...kept) + 5) / STEPS_PER_EPOCH) + 1;
  const last = await train([folder, ...flags, '--epochs', `${epochs}`, '--workers', '1']);
  const whole = await train([
    newFolder(),
    ...flags,
    '--epochs',
    `${epochs}`,
    '--save-every',
    '60000',
  ]);
  expect(whole).toMatchObject({ ending: 0, first: 0, trained: epochs * STEPS_PER_EPOCH });
  expect(whole.accuracy).toBeGreaterThan(40);
  expect(last.weights).toBe(whole.weights);
  expect(whole.best).toMatch(/^step \d+: \w+$/);
  expect(last.best).toBe(whole.best);

  // It did not start over, and SIGTERM lost no batch.
  expect(last.first).toBeGreaterThanOrEqual(stoppedAt ?? saved);
  expect(last.trained).toBe(whole.trained - last.first);
}
