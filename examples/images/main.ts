/**
 * Trains a classifier on a folder of images for each class. Kill it whenever you like, and run it
 * again: it ends with the same weights.
 */
import { createHash } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as tf from '@tensorflow/tfjs'; // For speed, import @tensorflow/tfjs-node-gpu instead.
import { program } from 'commander';
import { CheckpointStore } from 'dogear/checkpoint';
import { DataLoader, type LoaderState } from 'dogear/loader';
import { loadModelState, modelState, type ModelState } from 'dogear/tfjs';
import { images, SIDE } from './dataset.js';

program
  .argument('<images>', 'a folder that has a folder of PNG or JPEG files for each class')
  .argument('<checkpoints>', 'a folder or an s3:// URL')
  .option('--epochs <count>', 'how long to train', Number, 5)
  .option('--save-every <steps>', 'the batches between saves', Number, 50)
  .option('--workers <count>', 'threads that decode and augment', Number, 2)
  .parse();
const { epochs, saveEvery, workers } = program.opts();
const root = resolve(program.args[0]);
const classes = readdirSync(root)
  .filter((name) => !name.startsWith('.') && statSync(join(root, name)).isDirectory())
  .sort();

tf.enableProdMode();
const dense = (units: number, activation: 'relu' | 'softmax', seed: number): tf.layers.Layer =>
  tf.layers.dense({ units, activation, kernelInitializer: tf.initializers.glorotNormal({ seed }) });
const input = tf.layers.inputLayer({ inputShape: [SIDE * SIDE] });
const layers = [input, dense(48, 'relu', 1), dense(classes.length, 'softmax', 2)];
const model = tf.sequential({ layers });
model.compile({
  optimizer: tf.train.rmsprop(0.005),
  loss: 'sparseCategoricalCrossentropy',
  metrics: ['accuracy'],
});

const args = { root, classes };
const loader = new DataLoader({ dataset: images, args, shuffle: true, workers, partitions: 4 });
const store = await CheckpointStore.open(program.args[1]);
const saved = await store.load<{ loader: LoaderState; model: ModelState }>();
if (saved) {
  loader.loadStateDict(saved.state.loader);
  await loadModelState(model, saved.state.model);
}
console.log(
  `${saved ? 'Resuming' : 'Starting'} at step ${loader.step}, with ${classes.length} classes.`,
);

async function save(note: string): Promise<void> {
  await store.save(loader.step, { loader, model: await modelState(model) });
  console.log(`Saved step ${loader.step}${note}.`);
}

while (loader.epoch < epochs) {
  for await (const batch of loader) {
    const xs = tf.tensor(batch.map(({ pixels }) => pixels));
    const ys = tf.tensor1d(batch.map(({ label }) => label));
    const [, accuracy] = (await model.trainOnBatch(xs, ys)) as number[];
    tf.dispose([xs, ys]);
    if (loader.step % saveEvery === 0) await save(`, at an accuracy of ${accuracy.toFixed(2)}`);
  }
}
await save('');
await Promise.all([loader.close(), store.close()]);

const hash = createHash('sha256');
for (const weight of model.getWeights()) hash.update(weight.dataSync());
console.log(`Weights: ${hash.digest('hex')}`);
