import * as tf from '@tensorflow/tfjs';
import { describe, expect, it } from 'vitest';
import { loadModelState, modelState } from '../../lib/tfjs/index.js';

tf.enableProdMode();
await tf.setBackend('cpu');

const { layers } = tf;
const dense = (options = {}) => layers.dense({ units: 2, ...options });
const predictions = (model) => model.predict(tf.range(1, 7).reshape([1, 3, 2])).arraySync();
const namesOf = async (model) => Object.keys((await modelState(model)).weights);

function modelOf(layer) {
  const inputs = tf.input({ shape: [3, 2] });
  return tf.model({ inputs, outputs: layer.apply(inputs) });
}

/** Two like branches. A copy that tfjs loads makes the left one first. */
function fork(shape, first = 'right') {
  const inputs = tf.input({ shape });
  const branches = [dense().apply(inputs), dense().apply(inputs)];
  if (first === 'right') branches.reverse();
  return tf.model({ inputs, outputs: layers.concatenate().apply(branches) });
}

/** Scales what `inner` gives by a weight of its own. It shows `inner` only through `fields`. */
class Gate extends layers.Layer {
  static className = 'Gate';
  #inner;

  constructor(inner, fields = {}) {
    super({});
    this.#inner = inner;
    Object.assign(this, fields);
  }

  build(shape) {
    if (!this.#inner.built) this.#inner.build(shape);
    this.gate = this.addWeight('gate', [], 'float32', tf.initializers.randomNormal({}));
    this._trainableWeights.push(...this.#inner.weights);
  }

  call(inputs) {
    return this.#inner.apply(inputs).mul(this.gate.read());
  }
}

describe('the state of a custom layer', () => {
  it.each([
    ['a list named layers', (inner) => ({ layers: [inner] }), '0.layers.0'],
    ['a field', (inner) => ({ inner }), '0.inner'],
    ['an object', (inner) => ({ parts: { inner } }), '0.parts.inner'],
    ['a list of objects', (inner) => ({ blocks: [{ inner }] }), '0.blocks.0.inner'],
    ['a Map', (inner) => ({ heads: new Map([['age', inner]]) }), '0.heads.age'],
    ['a Set', (inner) => ({ heads: new Set([inner]) }), '0.heads.0'],
    ['private, beside a number named layers', () => ({ layers: 2 }), '0'],
  ])('has its own weights, and those of a layer in %s', async (_, fields, place) => {
    const [model, other] = [dense(), dense()].map((one) => modelOf(new Gate(one, fields(one))));
    const names = ['0/gate', `${place}/kernel`, `${place}/bias`];
    expect(new Set(await namesOf(model))).toEqual(new Set(names));
    await loadModelState(other, await modelState(model));
    expect(predictions(other)).toEqual(predictions(model));
  });

  it('has each weight once, though layers refer to each other and to their model', async () => {
    const inner = dense();
    const gate = new Gate(inner, { inner });
    const model = modelOf(gate);
    const loop = { all: [] };
    loop.all.push(loop, gate);
    Object.assign(inner, { gate, model, loop });
    expect(await namesOf(model)).toHaveLength(3);
  });

  it('fits one whose inner model was made in another order', async () => {
    const [model, other] = [fork([3, 2], 'right'), fork([3, 2], 'left')].map((inner) =>
      modelOf(new Gate(inner, { inner })),
    );
    await loadModelState(other, await modelState(model));
    expect(predictions(other)).toEqual(predictions(model));
  });

  it('numbers the weights of hidden layers, unless their order is in doubt', async () => {
    const [plain, doubtful] = ['left', 'right'].map((first) =>
      modelOf(new Gate(fork([3, 2], first))),
    );
    const state = await modelState(plain);
    expect(Object.keys(state.weights)).toContain('0/kernel#2');
    plain.layers[1].weights[1].trainable = false;
    expect(await modelState(plain)).toEqual(state);
    await expect(modelState(doubtful)).rejects.toMatchObject({
      code: 'UNSUPPORTED_VALUE',
      message: expect.stringContaining('cannot be told apart'),
    });
  });

  it('is not taken for the state of a model', async () => {
    const inner = dense();
    await expect(modelState(new Gate(inner, { layers: [inner] }))).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
    });
  });
});

describe("a model's state", () => {
  it('is refused if a weight is in no layer', async () => {
    const model = modelOf(dense());
    const extra = new tf.LayerVariable(tf.scalar(1), 'float32', 'temperature');
    Object.defineProperty(model, 'nonTrainableWeights', { value: [extra] });
    await expect(modelState(model)).rejects.toMatchObject({
      code: 'UNSUPPORTED_VALUE',
      message: expect.stringContaining('"temperature"'),
    });
  });

  const lstm = (activation) => layers.lstm({ units: 2, activation });
  const spread = (layer) => layers.timeDistributed({ layer });
  it.each([
    ['0.cell', lstm],
    ['0.cell', (activation) => layers.simpleRNN({ units: 2, activation })],
    ['0.cell', (recurrentActivation) => layers.gru({ units: 2, recurrentActivation })],
    ['0.layer', (activation) => spread(dense({ activation }))],
    ['0.layer', (activation) => spread(layers.activation({ activation }))],
    ['0.backwardLayer.cell', (activation) => layers.bidirectional({ layer: lstm(activation) })],
  ])('is refused by a model with another activation at %s (%#)', async (place, layer) => {
    const state = await modelState(modelOf(layer('elu')));
    await expect(loadModelState(modelOf(layer('relu')), state)).rejects.toMatchObject({
      code: 'WRONG_MODEL',
      message: expect.stringMatching(`layer "${place}".* relu.* elu`),
    });
  });

  const cells = () => [layers.gruCell({ units: 2 }), layers.gruCell({ units: 2 })];
  it.each([
    ['a wrapped model', () => layers.timeDistributed({ layer: fork([2]) })],
    ['a bidirectional layer', () => layers.bidirectional({ layer: layers.lstm({ units: 2 }) })],
    ['stacked cells', () => layers.rnn({ cell: cells() })],
  ])('fits a copy by tfjs of a model with %s', async (_, layer) => {
    const model = modelOf(layer());
    const copy = await tf.models.modelFromJSON({ modelTopology: model.toJSON(null, false) });
    await loadModelState(copy, await modelState(model));
    expect(predictions(copy)).toEqual(predictions(model));
  });
});
