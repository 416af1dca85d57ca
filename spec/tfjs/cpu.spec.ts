import * as tf from '@tensorflow/tfjs';
import { describe, expect, it } from 'vitest';
import { useTensorflow } from '../../lib/tfjs/index.js';
import { refusal } from '../state/exact.js';
import { tensorSuite } from './tensor-suite.js';

tf.enableProdMode();
await tf.setBackend('cpu');

tensorSuite(tf);

describe('useTensorflow', () => {
  it.each([
    [[undefined], 'the tfjs module'],
    [[{}], 'the tfjs module'],
    [[tf, null], 'an object of options'],
    [[tf, { baseline: 'host' }], '"baseline"'],
    [[tf, { baselines: 'gpu' }], '"gpu"'],
  ])('refuses bad arguments (%#)', (args, named) => {
    expect(refusal(() => useTensorflow(...args), 'INVALID_ARGUMENT').message).toContain(named);
  });
});
