import { expect, it } from 'vitest';
import { CheckpointStore } from '../../../lib/checkpoint/index.js';
import { openGuide } from '../guide.js';

/** Does `fault` in each worker, in place of sending its fifth delta. */
const atFifthDelta = (fault) => `const { parentPort } = require('node:worker_threads');
  if (parentPort) {
    const send = parentPort.postMessage.bind(parentPort);
    let sent = 0;
    parentPort.postMessage = (delta) => { if (++sent === 5) { ${fault} } send(delta); };
  }`;

it('the pool guide counts each line once, though its process and its workers die', async () => {
  const guide = openGuide('worker-pool');
  const lines = 11_500;
  guide.write('a.txt', 'the cat and the hat\n'.repeat(lines));
  guide.write('b.txt', 'the café\r\n'.repeat(lines));
  guide.write(
    'hang.cjs',
    atFifthDelta('Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);'),
  );
  guide.write('crash.cjs', atFifthDelta('throw new Error("Crashed.");'));
  async function load() {
    await using store = await CheckpointStore.open(guide.path('counts'), { readOnly: true });
    return await store.load();
  }

  await guide.node(['--require', './hang.cjs', 'pool.mjs', 'a.txt', 'b.txt'], {
    killWhen: async () => (await load())?.step === 8,
  });
  // From the checkpoint, each file loses one worker. From its start, it would lose two.
  const { stdout, stderr } = await guide.node([
    '--require',
    './crash.cjs',
    'pool.mjs',
    'a.txt',
    'b.txt',
  ]);
  expect(stderr.match(/Error: Crashed/g)).toHaveLength(2);
  expect(stdout).toContain(`a.txt has "the" ${2 * lines} times`);
  expect((await load()).state['b.txt'].counts).toEqual(
    new Map([
      ['the', lines],
      ['café', lines],
    ]),
  );
});
