/** Trains a digit classifier. Kill it whenever you like, and run it again: it ends with the same weights. */
import type { Scalar } from '@tensorflow/tfjs';
import { InvalidArgumentError, Option, program } from 'commander';
import { CheckpointStore } from 'dogear/checkpoint';
import { DataLoader, type LoaderState } from 'dogear/loader';
import { loadModelState, modelState, type ModelState, toTfDataset } from 'dogear/tfjs';
import { BACKENDS, startBackend } from './backend.js';
import { type Digit, digits } from './digits.js';
import { buildModel, fingerprint, OPTIMIZERS, toTensors } from './model.js';

interface Saved {
  loader: LoaderState;
  model: ModelState;
  /** The lowest validation loss so far. It is in the state, so that a resumed run knows it too. */
  bestLoss?: number;
}

function count(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number.');
}

program
  .argument('<checkpoints>', 'a folder or an s3:// URL')
  .option('--epochs <count>', 'how long to train', count, 5)
  .option('--save-every <ms>', 'the time between saves', count, 1000)
  .option('--per-digit <count>', 'train on fewer images of each digit', count)
  .option('--workers <count>', 'threads that read the data', count, 1)
  .addOption(new Option('--optimizer <name>').choices(Object.keys(OPTIMIZERS)).default('rmsprop'))
  .addOption(new Option('--backend <name>').choices(BACKENDS).default('cpu'))
  .parse();
const { epochs, saveEvery, perDigit, workers, optimizer, backend } = program.opts();

await startBackend(backend);
const model = buildModel(optimizer);
const args = { split: 'train', perDigit } as const;
const loader = new DataLoader({ dataset: digits, args, shuffle: true, workers, partitions: 2 });
const heldOut = (split: 'validation' | 'test'): DataLoader<Digit> =>
  new DataLoader({ dataset: digits, args: { split }, batchSize: 250 });
const [validation, test] = [heldOut('validation'), heldOut('test')];
const store = await CheckpointStore.open(program.args[0]);

const saved = await store.load<Saved>();
if (saved) {
  loader.loadStateDict(saved.state.loader);
  await loadModelState(model, saved.state.model);
}
let bestLoss = saved?.state.bestLoss ?? Infinity;
console.log(`${saved ? 'Resuming' : 'Starting'} at step ${loader.step}, in epoch ${loader.epoch}.`);

/** Both states are taken at the call, so call it between batches. */
async function save(tag?: string): Promise<void> {
  const { step } = loader;
  // Training may go on while the model is read back from a GPU, so the rest is taken first.
  const state = { loader: loader.stateDict(), bestLoss, model: await modelState(model) };
  await store.save(step, state, { tag });
  console.log(`Saved step ${step}.`);
}

// A timer or a signal can come while a batch is taken but not yet trained on, so they only ask.
let [due, stopping, trained] = [false, false, 0];
const timer = setInterval(() => (due = true), saveEvery);
for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => (stopping = true));

let saving = Promise.resolve();
await model.fitDataset(toTfDataset(loader, toTensors), {
  initialEpoch: loader.epoch,
  epochs,
  verbose: 0,
  validationData: toTfDataset(validation, toTensors, { restart: true }),
  callbacks: {
    async onBatchEnd() {
      trained++;
      model.stopTraining = stopping;
      if (!due) return;
      // Training goes on while one save is written. A failed save ends the process.
      await saving;
      [due, saving] = [false, save()];
    },
    async onEpochEnd(_, logs) {
      // An epoch that was stopped has no validation loss.
      if (logs?.val_loss === undefined || !(logs.val_loss < bestLoss)) return;
      await saving;
      bestLoss = logs.val_loss;
      saving = save('best');
    },
  },
});
clearInterval(timer);
await saving;
await save();
console.log(`Trained on ${trained} batches, up to step ${loader.step}.`);

if (loader.epoch < epochs) {
  console.log('Stopped. Run the same command to go on.');
  process.exitCode = 1;
} else {
  console.log(`Weights: ${await fingerprint(model)}`);
  const best = await store.load<Saved>('best');
  if (best) {
    await loadModelState(model, best.state.model);
    console.log(`The best model is that of step ${best.step}: ${await fingerprint(model)}`);
  }
  const [, accuracy] = (await model.evaluateDataset(toTfDataset(test, toTensors), {})) as Scalar[];
  console.log(`Test accuracy: ${((await accuracy.array()) * 100).toFixed(1)}%`);
}
await Promise.all([loader, validation, test, store].map((each) => each.close()));
