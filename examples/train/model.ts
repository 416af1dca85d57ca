import { createHash } from 'node:crypto';
import * as tf from '@tensorflow/tfjs';
import { type Digit, SIDE } from './digits.js';

export const OPTIMIZERS = {
  sgd: () => tf.train.sgd(0.1),
  rmsprop: () => tf.train.rmsprop(0.002),
  adam: () => tf.train.adam(0.002),
};

export function buildModel(optimizer: keyof typeof OPTIMIZERS): tf.LayersModel {
  const dense = (units: number, activation: 'relu' | 'softmax', seed: number): tf.layers.Layer =>
    tf.layers.dense({
      units,
      activation,
      kernelInitializer: tf.initializers.glorotNormal({ seed }),
    });
  const input = tf.layers.inputLayer({ inputShape: [SIDE * SIDE] });
  const model = tf.sequential({ layers: [input, dense(24, 'relu', 1), dense(10, 'softmax', 2)] });
  model.compile({
    optimizer: OPTIMIZERS[optimizer](),
    loss: 'categoricalCrossentropy',
    metrics: ['accuracy'],
  });
  return model;
}

export function toTensors(rows: Digit[]): { xs: tf.Tensor; ys: tf.Tensor } {
  return {
    xs: tf.tensor2d(rows.map((row) => row.pixels)),
    ys: tf
      .oneHot(
        rows.map((row) => row.label),
        10,
      )
      .toFloat(),
  };
}

/** A hash of the bits of all weights. */
export async function fingerprint(model: tf.LayersModel): Promise<string> {
  const hash = createHash('sha256');
  for (const weight of model.getWeights()) hash.update(await weight.data());
  return hash.digest('hex');
}
