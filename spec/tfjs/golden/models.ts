/** The models whose states are in version-1. They must stay as they are. */
import * as tf from '@tensorflow/tfjs';

const { layers } = tf;
const dense = (options = {}) => layers.dense({ units: 2, activation: 'tanh', ...options });

/** Holds one layer in a list, and two out of sight. */
class Block extends layers.Layer {
  static className = 'Block';
  parts = [dense()];
  #hidden = [dense(), dense()];

  build(shape) {
    this.gate = this.addWeight('gate', [], 'float32', tf.initializers.ones());
    for (const part of [...this.parts, ...this.#hidden]) {
      part.build(shape);
      part.built = true;
      this._trainableWeights.push(...part.weights);
    }
  }

  call(inputs) {
    const output = [...this.parts, ...this.#hidden].reduce((x, part) => part.apply(x), inputs);
    return output.mul(this.gate.read());
  }
}

function chain(shape, ...steps) {
  const inputs = tf.input({ shape });
  return tf.model({ inputs, outputs: steps.reduce((x, step) => step.apply(x), inputs) });
}

function tangled() {
  const shared = dense();
  const cell = [layers.gruCell({ units: 2 }), layers.simpleRNNCell({ units: 2 })];
  return chain(
    [3, 2],
    shared,
    tf.sequential({ layers: [dense({ inputShape: [3, 2] }), layers.batchNormalization()] }),
    shared,
    layers.timeDistributed({ layer: chain([2], dense(), dense({ trainable: false })) }),
    layers.rnn({ cell, returnSequences: true }),
    layers.bidirectional({ layer: layers.lstm({ units: 2 }), mergeMode: 'sum' }),
    new Block({}),
  );
}

const small = () => chain([3, 2], layers.flatten(), dense());

function compiled(model, optimizer) {
  model.compile({ optimizer, loss: 'meanSquaredError' });
  return model;
}

export const MODELS = {
  adam: () => compiled(tangled(), tf.train.adam(0.05)),
  sgd: () => compiled(small(), tf.train.sgd(0.1)),
  momentum: () => compiled(small(), tf.train.momentum(0.1, 0.9)),
  adagrad: () => compiled(small(), tf.train.adagrad(0.1)),
  adadelta: () => compiled(small(), tf.train.adadelta(0.5, 0.9, 0.01)),
  rmsprop: () => compiled(small(), tf.train.rmsprop(0.01, 0.9, 0.5, 1e-7, true)),
  adamax: () => compiled(small(), tf.train.adamax(0.05, 0.9, 0.999, 1e-7, 0.1)),
};

/** Trains for two steps, and gives what the model then predicts. */
export async function trainOn(model) {
  const xs = tf.range(0, 12).sin().reshape([2, 3, 2]);
  const ys = tf.range(0, 4).cos().reshape([2, 2]);
  for (let step = 0; step < 2; step++) await model.trainOnBatch(xs, ys);
  return [...model.predict(xs).dataSync()];
}
