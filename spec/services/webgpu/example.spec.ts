import { it } from 'vitest';
import { useSoftwareDriver } from '../../../bench/tensors/webgpu.js';
import { expectSameEnd } from '../../examples/train.js';

useSoftwareDriver();

it('The training example ends with the same bits on WebGPU after kills', { timeout: 300_000 }, () =>
  expectSameEnd(['--backend', 'webgpu', '--optimizer', 'adam'], ['SIGKILL', 'SIGKILL']),
);
