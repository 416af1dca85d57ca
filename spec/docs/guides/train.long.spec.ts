import { readdirSync, rmSync } from 'node:fs';
import { expect, it } from 'vitest';
import { CheckpointStore } from '../../../lib/checkpoint/index.js';
import { openGuide } from '../guide.js';

/** The program kills itself soon after its second epoch, so it cannot outrun a slow test. */
const KILL = `const { log } = console;
  console.log = (line) => {
    log(line);
    if (line.startsWith('Epoch 1')) setTimeout(() => process.kill(process.pid, 'SIGKILL'), 20);
  };`;

it('the training guide ends with the same last and best model after a kill', async () => {
  const guide = openGuide('train');
  async function finish() {
    const { stdout } = await guide.node(['train.mjs']);
    await using store = await CheckpointStore.open(guide.path('checkpoints'), { readOnly: true });
    const [last, best] = [await store.load(), await store.load('best')];
    return { stdout, start: Number(/at step (\d+)/.exec(stdout)[1]), last, best };
  }
  await guide.node(['make-data.mjs']);
  const whole = await finish();
  const losses = whole.stdout.match(/(?<=validation loss )[\d.]+\d/g).map(Number);
  expect(whole.best.state.bestLoss).toBe(Math.min(...losses));
  expect(whole.best.state.bestLoss).toBeLessThan(0.3);
  rmSync(guide.path('checkpoints'), { recursive: true });

  guide.write('kill.cjs', KILL);
  await guide.node(['--require', './kill.cjs', 'train.mjs'], { killWhen: () => false });
  const resumed = await finish();
  expect(resumed.start).toBeGreaterThan(0);
  expect(resumed.start).toBeLessThan(whole.last.step);
  for (const which of ['last', 'best']) {
    expect(resumed[which].step).toBe(whole[which].step);
    expect(resumed[which].state.model).toEqual(whole[which].state.model);
  }

  await guide.dogear(['export', 'checkpoints', 'best-model', '--tag', 'best']);
  expect(readdirSync(guide.path('best-model')).join()).toContain('.safetensors');
});
