import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { dogear } from '../cli/dogear.js';
import { newFolder } from '../folders.js';

const PYTHON = fileURLToPath(new URL('../../.ci/python/prefix/bin/python', import.meta.url));
const SCRIPT = fileURLToPath(new URL('read-checkpoint.py', import.meta.url));

const tensor = (dtype, shape, data) => ({ $dogear: 'tensor', dtype, shape, data });

it("has every file of a store and of an export read by Python's cbor2 and safetensors", async () => {
  const [folder, output] = [newFolder(), newFolder()];
  const state = {
    cursor: { file: 'é.jsonl', offset: 2 ** 40, rate: 0.1, done: false, ids: [3n, null] },
    model: {
      mask: tensor('bool', [3], new Uint8Array([1, 0, 1])),
      kernel: tensor('float32', [2, 2], new Float32Array([0.5, -1, 2, 3])),
      count: tensor('int32', [], new Int32Array([-7])),
      wave: tensor('complex64', [1], new Float32Array([1, 2])),
      none: tensor('float32', [0], new Float32Array()),
    },
    hashes: new BigInt64Array(512).fill(-5n),
    small: new Uint16Array([1, 2]),
  };
  const store = await CheckpointStore.open(folder);
  for (const step of [1, 2]) await store.save(step, state);
  state.model.kernel.data[3] = 4;
  await store.save(3, state);
  expect((await dogear('export', folder, output)).status).toBe(0);

  const tensors = (last) => ({
    'model.mask': ['bool', [true, false, true]],
    'model.kernel': [
      'float32',
      [
        [0.5, -1],
        [2, last],
      ],
    ],
    'model.count': ['int32', -7],
    'model.wave': ['float32', [[1, 2]]],
    'model.none': ['float32', []],
    hashes: ['int64', Array(512).fill(-5)],
  });
  expect(JSON.parse(execFileSync(PYTHON, [SCRIPT, folder, output], { encoding: 'utf8' }))).toEqual({
    steps: [1, 2, 3],
    deltas: 1,
    cursor: { ...state.cursor, ids: [3, null] },
    reference: ['Float32Array', 'model.kernel'],
    base: tensors(3),
    export: { ...tensors(4), small: ['uint16', [1, 2]] },
  });
});
