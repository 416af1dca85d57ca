import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { decodeDelta, encodeDelta, IncrementalState } from '../../lib/state/index.js';
import { loadModelState, modelState, useTensorflow } from '../../lib/tfjs/index.js';
import { tensorKit } from './tensor-kit.js';

/** Small models, their training and their bits, on whichever backend is current. */
export function modelKit(tf) {
  const { valuesOf } = tensorKit(tf);
  const models = [];
  function keep(model, optimizer) {
    if (optimizer) model.compile({ optimizer, loss: 'meanSquaredError' });
    models.push(model);
    return model;
  }
  const dense = (options = {}) => tf.layers.dense({ units: 3, activation: 'tanh', ...options });
  const build = (optimizer, layers = [dense(), tf.layers.batchNormalization(), dense()]) =>
    keep(
      tf.sequential({ layers: [tf.layers.inputLayer({ inputShape: [3] }), ...layers] }),
      optimizer,
    );

  async function train(model, from, to) {
    for (let step = from; step < to; step++) {
      const [xs, ys] = [1, 1000].map((seed) =>
        tf.randomNormal([4, 3], 0, 1, 'float32', seed + step),
      );
      await model.trainOnBatch(xs, ys);
      tf.dispose([xs, ys]);
    }
  }
  const bits = (model) =>
    Promise.all(
      model.layers
        .flatMap((layer) => layer.getWeights())
        .map(async (weight) => [...new Int32Array((await valuesOf(weight)).buffer)]),
    );

  let before;
  beforeEach(() => void (before = tf.memory().numTensors));
  afterEach(() => {
    for (const model of models.splice(0)) {
      const { optimizer } = model;
      model.dispose();
      // tfjs's momentum optimizer does not free its own learning rate.
      if (optimizer?.getClassName() === 'Momentum') optimizer.c.dispose();
      optimizer?.dispose();
    }
    expect(tf.memory().numTensors, 'tensors left over').toBe(before);
  });
  return { keep, dense, build, train, bits };
}

export function modelSuite(tf) {
  describe(`A model's state on the ${tf.getBackend()} backend`, () => {
    const { keep, dense, build, train, bits } = modelKit(tf);

    it.each([
      ['SGD', () => tf.train.sgd(0.1)],
      ['momentum', () => tf.train.momentum(0.1, 0.9, true)],
      ['Adagrad', () => tf.train.adagrad(0.1)],
      ['Adadelta', () => tf.train.adadelta(0.5)],
      ['RMSProp', () => tf.train.rmsprop(0.01)],
      ['centered RMSProp', () => tf.train.rmsprop(0.01, 0.9, 0.5, 1e-12, true)],
      ['Adam', () => tf.train.adam(0.01)],
      ['Adamax', () => tf.train.adamax(0.01, 0.9, 0.999, 1e-7, 0.1)],
    ])('goes on bit for bit with %s, in a new model and in a used one', async (_, optimizer) => {
      const [model, other] = [build(optimizer()), build(optimizer())];
      const first = modelState(model);
      await train(model, 0, 12);
      const middle = modelState(model);
      await train(model, 12, 20);
      expect([
        ...new Float32Array(Int32Array.from((await bits(model)).flat()).buffer),
      ]).not.toContain(NaN);
      for (const [step, state] of [
        [12, middle],
        [0, first],
        [12, middle],
      ]) {
        await loadModelState(other, structuredClone(await state));
        await train(other, step, 20);
        expect(await bits(other)).toEqual(await bits(model));
        expect(await modelState(other)).toEqual(await modelState(model));
      }
    });

    it.each([
      ['SGD', () => tf.train.sgd(0.1), (sgd) => sgd.setLearningRate(0.003)],
      ['Adam', () => tf.train.adam(0.1), (adam) => (adam.learningRate = 0.003)],
    ])('keeps a learning rate that a schedule gave to %s', async (_, optimizer, lower) => {
      const [model, other] = [build(optimizer()), build(optimizer())];
      lower(model.optimizer);
      await loadModelState(other, await modelState(model));
      for (const each of [model, other]) await train(each, 0, 2);
      expect(await bits(other)).toEqual(await bits(model));
    });

    it.each([
      ['SGD', () => tf.train.sgd(0.1)],
      ['momentum', () => tf.train.momentum(0.1, 0.9)],
    ])('goes on at the rate that %s uses, and not one that it ignores', async (_, optimizer) => {
      const [model, other] = [build(optimizer()), build(optimizer())];
      model.optimizer.setLearningRate(0.03);
      model.optimizer.learningRate = 0.007;
      await loadModelState(other, await modelState(model));
      for (const each of [model, other]) await train(each, 0, 2);
      expect(await bits(other)).toEqual(await bits(model));
      for (const each of [model, other]) {
        each.optimizer.setLearningRate(each.optimizer.learningRate / 2);
        await train(each, 2, 4);
      }
      expect(await bits(other)).toEqual(await bits(model));
    });

    it('goes on with the momentum in use, which setMomentum does not change', async () => {
      const [model, other] = [0.9, 0.5].map((momentum) => build(tf.train.momentum(0.1, momentum)));
      model.optimizer.setMomentum(0.5);
      await loadModelState(other, await modelState(model));
      for (const each of [model, other]) await train(each, 0, 3);
      expect(await bits(other)).toEqual(await bits(model));
    });

    it('shares no memory with a model', async () => {
      const [model, other] = [build(), build()];
      const [expected, state] = [await bits(model), await modelState(model)];
      await loadModelState(other, state);
      for (const { data } of Object.values(state.weights)) data.fill(7);
      expect([await bits(model), await bits(other)]).toEqual([expected, expected]);
    });

    it('does not apply a constraint a second time', async () => {
      const layers = () => [dense({ kernelConstraint: tf.constraints.unitNorm({}) })];
      const [model, other] = [build(undefined, layers()), build(undefined, layers())];
      await loadModelState(other, await modelState(model));
      expect(await bits(other)).toEqual(await bits(model));
    });

    it('finds each weight again in frozen, nested, shared and wrapped layers', async () => {
      function tangled(frozen) {
        const input = tf.input({ shape: [2, 3] });
        const shared = dense();
        const inner = tf.sequential({ layers: [dense({ inputShape: [2, 3] }), dense()] });
        const both = tf.layers.bidirectional({ layer: tf.layers.simpleRNN({ units: 2 }) });
        const outputs = both.apply(shared.apply(inner.apply(shared.apply(input))));
        for (const layer of [inner.layers[0], shared]) layer.trainable = !frozen;
        const layers = [shared, ...inner.layers, both];
        return { model: tf.model({ inputs: input, outputs }), layers };
      }
      const [thawed, frozen] = [tangled(false), tangled(true)];
      await loadModelState(frozen.model, await modelState(thawed.model));
      expect(await bits(frozen)).toEqual(await bits(thawed));
      for (const { model } of [thawed, frozen]) tf.dispose(model.getWeights());
    });

    it('fits a model that was saved and loaded by tfjs', async () => {
      const model = build();
      const loaded = keep(
        await tf.models.modelFromJSON({ modelTopology: model.toJSON(null, false) }),
      );
      await loadModelState(loaded, await modelState(model));
      expect(await bits(loaded)).toEqual(await bits(model));
    });

    const adam = () => tf.train.adam(0.01);
    const norm = () => tf.layers.batchNormalization();
    it.each([
      [
        'a wider layer',
        () => build(adam(), [dense(), norm(), dense({ units: 4 })]),
        /"2\/kernel".*\[3, 4\].*\[3, 3\]/,
      ],
      ['a layer less', () => build(adam(), [dense(), norm()]), /layer 2, this model has none/],
      ['a layer more', () => build(adam(), [dense(), norm(), dense(), dense()]), /state has none/],
      [
        'another activation',
        () => build(adam(), [dense(), norm(), dense({ activation: 'relu' })]),
        /relu.*tanh/,
      ],
      [
        'a frozen layer',
        () => build(adam(), [dense({ trainable: false }), norm(), dense()]),
        /trained weight/,
      ],
      ['another optimizer', () => build(tf.train.adamax()), /Adamax.*Adam/],
      ['other settings', () => build(tf.train.adam(0.01, 0.5)), /beta1.*0\.5.*0\.9/],
      ['no optimizer yet', () => build(), /Compile the model/],
    ])('is refused by a model with %s, which stays as it was', async (_, make, message) => {
      const [model, other] = [build(adam()), make()];
      await train(model, 0, 1);
      const before = await modelState(other);
      await expect(loadModelState(other, await modelState(model))).rejects.toMatchObject({
        code: 'WRONG_MODEL',
        message: expect.stringMatching(message),
      });
      expect(await modelState(other)).toEqual(before);
    });

    it('tells a layer that was frozen after compile from one frozen before', async () => {
      const [model, same] = [0, 1].map(() => build(adam(), [dense(), dense()]));
      const before = build(adam(), [dense({ trainable: false }), dense()]);
      await train(model, 0, 2);
      model.layers[1].trainable = false;
      const state = await modelState(model);
      for (const other of [before, same]) {
        await expect(loadModelState(other, state)).rejects.toMatchObject({ code: 'WRONG_MODEL' });
      }
      same.layers[1].trainable = false;
      await loadModelState(same, state);
      for (const each of [model, same]) await train(each, 2, 4);
      expect(await bits(same)).toEqual(await bits(model));
    });

    it('changes nothing when its last tensor is broken, or when it is no state at all', async () => {
      const [model, other] = [build(adam()), build(adam())];
      await train(model, 0, 1);
      const [state, before] = [await modelState(model), await modelState(other)];
      state.optimizer.slots.accumulatedSecondMoment[5].data = new Float32Array(1);
      await expect(loadModelState(other, state)).rejects.toMatchObject({
        code: 'UNSUPPORTED_VALUE',
        path: ['optimizer', 'slots', 'accumulatedSecondMoment', '5'],
      });
      for (const wrong of [undefined, {}, { state }, modelState(model)]) {
        await expect(loadModelState(other, wrong)).rejects.toMatchObject({
          code: 'INVALID_ARGUMENT',
        });
      }
      await expect(modelState({})).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
      expect(await modelState(other)).toEqual(before);
    });

    it('leaves the optimizer out on request, which an unknown one needs', async () => {
      const [model, other] = [build(adam()), build(tf.train.sgd(1))];
      other.optimizer.getClassName = () => 'Lion';
      await expect(modelState(other)).rejects.toMatchObject({ code: 'UNSUPPORTED_VALUE' });
      await loadModelState(other, await modelState(model), { optimizer: false });
      expect(await modelState(other, { optimizer: false })).toEqual({
        ...(await modelState(model)),
        optimizer: null,
      });
    });

    class WarmAdam extends tf.AdamOptimizer {}
    class WarmMomentum extends tf.MomentumOptimizer {}
    class Namesake extends tf.SGDOptimizer {
      static get className() {
        return 'SGD';
      }
    }
    it.each([
      ['a subclass of Adam', () => new WarmAdam(0.1, 0.9, 0.999)],
      ['a subclass of Momentum', () => new WarmMomentum(0.1, 0.9)],
      ['a subclass of SGD', () => new Namesake(0.1)],
      ['Adam with the added field "warmth"', () => Object.assign(adam(), { warmth: 0 })],
    ])('refuses %s, whose own state would be lost', async (found, optimizer) => {
      const model = build(optimizer());
      const refusal = { code: 'UNSUPPORTED_VALUE', message: expect.stringContaining(found) };
      await expect(modelState(model)).rejects.toMatchObject(refusal);
      const state = await modelState(build(adam()));
      await expect(loadModelState(model, state)).rejects.toMatchObject(refusal);
    });

    it('loads from live tensors, which stay the caller’s', async () => {
      useTensorflow(tf);
      const [model, other] = [build(adam()), build(adam())];
      await train(model, 0, 2);
      const receiver = new IncrementalState();
      receiver.applyDelta(
        decodeDelta(encodeDelta(new IncrementalState(await modelState(model)).snapshot())),
      );
      const state = receiver.getState();
      await loadModelState(other, state);
      expect(state.weights['0/kernel'].isDisposed).toBe(false);
      tf.dispose(state);
      for (const each of [model, other]) await train(each, 2, 4);
      expect(await bits(other)).toEqual(await bits(model));
    });
  });
}
