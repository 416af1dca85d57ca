import * as tf from '@tensorflow/tfjs';
import { describe, expect, it } from 'vitest';
import { loadModelState, modelState } from '../../lib/tfjs/index.js';
import { reading } from '../checkpoint/stores.js';
import { MODELS, trainOn } from './golden/models.js';

tf.enableProdMode();
await tf.setBackend('cpu');

/** For each model, its state after `trainOn`, and what the next `trainOn` gave. */
const { state: golden } = await (
  await reading(new URL('golden/version-1', import.meta.url))
).load();

describe('the model states that version 1 wrote', () => {
  it.each(Object.keys(MODELS))('load, and train on as they did, with %s', async (name) => {
    const [model, { state, predictions }] = [MODELS[name](), golden[name]];
    await loadModelState(model, state);
    expect(await modelState(model)).toEqual(state);
    expect(await trainOn(model)).toEqual(predictions.map((value) => expect.closeTo(value, 5)));
  });
});

it("a later release's model state is refused", async () => {
  const [[name, build]] = Object.entries(MODELS);
  await expect(
    loadModelState(build(), { ...golden[name].state, version: 2 }),
  ).rejects.toMatchObject({
    code: 'UNSUPPORTED_VERSION',
  });
});
