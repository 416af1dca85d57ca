import { setTimeout } from 'node:timers/promises';
import * as tf from '@tensorflow/tfjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { from } from '../../lib/data/index.js';
import { DataLoader } from '../../lib/loader/index.js';
import { loadModelState, modelState, toTfDataset, useTensorflow } from '../../lib/tfjs/index.js';
import { modelKit } from './model-suite.js';

tf.enableProdMode();
await tf.setBackend('cpu');

/** Three batches an epoch: of 4, 4 and 2 rows. */
function newLoader(get = (index, random) => [index, random(), 1]) {
  const loader = new DataLoader({
    dataset: () => ({ length: 10, get }),
    batchSize: 4,
    shuffle: true,
  });
  onTestFinished(() => loader.close());
  return loader;
}

const toTensors = (rows) => ({ xs: tf.tensor2d(rows).div(10), ys: tf.tensor2d(rows).sin() });

describe.each(['before', 'after'])('toTfDataset, %s useTensorflow', (when) => {
  const { build, dense, bits } = modelKit(tf);
  const datasetOf = (loader, convert = toTensors) => {
    if (when === 'after') useTensorflow(tf);
    return toTfDataset(loader, convert);
  };
  const fit = (model, loader, callbacks = {}) =>
    model.fitDataset(datasetOf(loader), { initialEpoch: loader.epoch, epochs: 3, callbacks });

  it('gives fitDataset each batch once, an epoch for an epoch, and none ahead', async () => {
    const loader = newLoader();
    const seen = [];
    await fit(build(tf.train.sgd(0.1)), loader, {
      onBatchEnd: (_, { size }) => void seen.push(`${loader.epoch}.${loader.step}: ${size}`),
    });
    expect(seen.join()).toBe('0.1: 4,0.2: 4,0.3: 2,1.4: 4,1.5: 4,1.6: 2,2.7: 4,2.8: 4,2.9: 2');
    expect(loader.epoch).toBe(3);
  });

  it('resumes bit for bit from the end of any batch or epoch', async () => {
    const [model, other, loader] = [build(tf.train.adam()), build(tf.train.adam()), newLoader()];
    const states = [];
    const note = async () => void states.push([loader.stateDict(), await modelState(model)]);
    await fit(model, loader, { onBatchEnd: note, onEpochEnd: note });
    expect(states).toHaveLength(12);
    for (const [position, state] of states) {
      const resumed = newLoader();
      resumed.loadStateDict(position);
      await loadModelState(other, state);
      await fit(other, resumed);
      expect([resumed.step, await bits(other)]).toEqual([9, await bits(model)]);
    }
  });

  it('resumes bit for bit on a pipeline that repeats, with a budget of steps', async () => {
    const dataset = () => from([1, 2, 3, 4, 5].map((value) => [value, 0.5, 1])).repeat();
    const states = [];
    async function train(saved) {
      const [model, loader] = [build(tf.train.adam()), new DataLoader({ dataset, batchSize: 2 })];
      if (saved) loader.loadStateDict(saved.loader);
      if (saved) await loadModelState(model, saved.model);
      async function onBatchEnd() {
        model.stopTraining = loader.step === 6;
        if (!saved) states.push({ loader: loader.stateDict(), model: await modelState(model) });
      }
      const options = { epochs: 1, callbacks: { onBatchEnd } };
      if (loader.step < 6) await model.fitDataset(datasetOf(loader), options);
      await loader.close();
      return [loader.step, await bits(model)];
    }
    const whole = await train();
    expect(states).toHaveLength(6);
    for (const saved of states) expect(await train(saved)).toEqual(whole);
  });

  it('resumes bit for bit under a schedule that goes by the number of the epoch', async () => {
    const [model, other, loader] = [build(tf.train.sgd(1)), build(tf.train.sgd(1)), newLoader()];
    const scheduleOf = ({ optimizer }) => ({
      onEpochBegin: (epoch) => optimizer.setLearningRate(0.1 * 0.8 ** epoch),
    });
    const states = [];
    const onBatchEnd = async () => void states.push([loader.stateDict(), await modelState(model)]);
    await fit(model, loader, { ...scheduleOf(model), onBatchEnd });
    const resumed = newLoader();
    resumed.loadStateDict(states[4][0]);
    await loadModelState(other, states[4][1]);
    await fit(other, resumed, scheduleOf(other));
    expect(await bits(other)).toEqual(await bits(model));
  });

  it('goes on from the next batch after stopTraining', async () => {
    const [model, loader] = [build(tf.train.sgd(0.1)), newLoader()];
    await fit(model, loader, { onBatchEnd: () => void (model.stopTraining = loader.step === 4) });
    expect([loader.epoch, loader.step]).toEqual([1, 4]);
    await fit(model, loader);
    expect(model.optimizer.iterations).toBe(9);
  });

  it('with restart gives every validation the same batches, however few it takes', async () => {
    const [model, validation] = [build(tf.train.sgd(0), [dense()]), newLoader()];
    await validation[Symbol.asyncIterator]().next();
    if (when === 'after') useTensorflow(tf);
    const validationData = toTfDataset(validation, toTensors, { restart: true });
    const options = { epochs: 4, validationData, validationBatches: 2 };
    const { history } = await model.fitDataset(datasetOf(newLoader()), options);
    const expected = await model.evaluateDataset(datasetOf(newLoader()), { batches: 2 });
    expect(history.val_loss).toEqual(Array(4).fill(expected.arraySync()));
    expected.dispose();
  });

  it('takes rows that are batches already', async () => {
    const dataset = () =>
      from([1, 2, 3])
        .batch(2)
        .map((rows) => ({ rows }));
    await using loader = new DataLoader({ dataset, batchSize: null });
    const iterator = await datasetOf(loader, ({ rows }) => rows.join()).iterator();
    expect([
      (await iterator.next()).value,
      (await iterator.next()).value,
      (await iterator.next()).done,
    ]).toEqual(['1,2', '3', true]);
  });

  it('passes on errors, and refuses an async function', async () => {
    const next = async (...args) => (await datasetOf(...args).iterator()).next();
    const fail = () => {
      throw new Error('No such image');
    };
    await expect(next(newLoader(fail))).rejects.toThrow('No such image');
    await expect(next(newLoader(), () => tf.ones([2]) && fail())).rejects.toThrow('No such image');
    const waiting = next(newLoader(), async (rows) => toTensors(rows));
    await expect(waiting).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    expect(() => toTfDataset([], toTensors)).toThrow(/DataLoader/);
    expect(() => toTfDataset(newLoader(), toTensors, { reset: true })).toThrow(/"reset"/);
    const generator = (async function* () {})();
    expect(() => toTfDataset(generator, toTensors, { restart: true })).toThrow(/DataLoader/);
  });
});

describe('A whole tf.data dataset', () => {
  it('warns once that prefetch takes batches early, and not of what is lazy', async () => {
    useTensorflow(tf);
    const emit = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => emit.mockRestore());
    const sizes = toTfDataset(newLoader(), (rows) => rows.length);
    expect(
      await sizes
        .repeat()
        .map((size) => size)
        .take(6)
        .toArray(),
    ).toEqual([4, 4, 2, 4, 4, 2]);
    expect(emit).not.toHaveBeenCalled();
    await sizes.prefetch(3).toArray();
    expect(emit.mock.calls.map(([, { code }]) => code)).toEqual(['READ_AHEAD']);
  });

  it('with restart gives the first epoch in each pass, also after one that read ahead', async () => {
    useTensorflow(tf);
    const firsts = (loader, options) =>
      toTfDataset(loader, (rows) => rows.map(([index]) => index).join(), options);
    const epoch = await firsts(newLoader()).toArray();
    const slow = newLoader(async (index) => [await setTimeout(1, index)]);
    const dataset = firsts(slow, { restart: true });
    expect(await dataset.repeat(2).toArray()).toEqual([...epoch, ...epoch]);
    await (await dataset.prefetch(2).iterator()).next();
    expect(await dataset.toArray()).toEqual(epoch);
  });

  it('with restart serves the read-ahead of a pass that was left, whose failure nobody would catch', async () => {
    useTensorflow(tf);
    const firsts = (loader, options) =>
      toTfDataset(loader, (rows) => rows.map(([index]) => index).join(), options);
    const epoch = await firsts(newLoader()).toArray();
    const slow = newLoader(async (index) => [await setTimeout(1, index)]);
    const dataset = firsts(slow, { restart: true });
    const left = await dataset.iterator();
    const ahead = Promise.all(epoch.map(() => left.next()));
    expect(await dataset.toArray()).toEqual(epoch);
    expect((await ahead).map(({ value }) => value)).toEqual(epoch);
  });

  it('with restart refuses two passes at once, which would share the batches', async () => {
    const dataset = toTfDataset(newLoader(), (rows) => rows.length, { restart: true });
    const [one, other] = [await dataset.iterator(), await dataset.iterator()];
    await one.next();
    await other.next();
    await expect(one.next()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  });
});
