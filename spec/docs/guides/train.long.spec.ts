import { readdirSync, rmSync } from 'node:fs';
import { expect, it } from 'vitest';
import { CheckpointStore } from '../../../lib/checkpoint/index.js';
import { openGuide } from '../guide.js';

/** An epoch has 13 batches, so this kill comes at the end of the second, after a save inside it. */
const KILL = `import { CheckpointStore } from 'dogear/checkpoint';
  const { save } = CheckpointStore.prototype;
  CheckpointStore.prototype.save = function (step, ...rest) {
    if (step === 26) process.kill(process.pid, 'SIGKILL');
    return save.call(this, step, ...rest);
  };`;

/** Has the guide's script make the same points every time. */
const SEEDED = `let seed = 1;
  Math.random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;`;

it('the training guide ends with the same last and best model after a kill', async () => {
  const guide = openGuide('train');
  async function finish() {
    const { stdout } = await guide.node(['train.mjs']);
    await using store = await CheckpointStore.open(guide.path('checkpoints'), { readOnly: true });
    const [last, best] = [await store.load(), await store.load('best')];
    return { stdout, start: Number(/at step (\d+)/.exec(stdout)[1]), last, best };
  }
  guide.write('seeded.mjs', SEEDED);
  await guide.node(['--import', './seeded.mjs', 'make-data.mjs']);
  for (const [file, rows] of Object.entries({ 'train.jsonl': 400, 'validation.jsonl': 64 })) {
    guide.write(file, guide.read(file).split('\n', rows).join('\n'));
  }
  const whole = await finish();
  const losses = whole.stdout.match(/(?<=validation loss )[\d.]+\d/g).map(Number);
  expect(whole.best.state.bestLoss).toBe(Math.min(...losses));
  expect(whole.best.state.bestLoss).toBeLessThan(0.3);
  rmSync(guide.path('checkpoints'), { recursive: true });

  guide.write('kill.mjs', KILL);
  await guide.node(['--import', './kill.mjs', 'train.mjs'], { killWhen: () => false });
  const resumed = await finish();
  expect(resumed.start).toBe(20);
  for (const which of ['last', 'best']) {
    expect(resumed[which].step).toBe(whole[which].step);
    expect(resumed[which].state.model).toEqual(whole[which].state.model);
  }

  await guide.dogear(['export', 'checkpoints', 'best-model', '--tag', 'best']);
  expect(readdirSync(guide.path('best-model')).join()).toContain('.safetensors');
});
