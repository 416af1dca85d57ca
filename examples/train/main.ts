/** Trains a digit classifier. Kill it whenever you like, and run it again: it ends with the same weights. */
import type { Scalar } from '@tensorflow/tfjs';
import { InvalidArgumentError, Option, program } from 'commander';
import { CheckpointStore } from 'dogear/checkpoint';
import { DataLoader, type LoaderState } from 'dogear/loader';
import { loadModelState, modelState, type ModelState, toTfDataset } from 'dogear/tfjs';
import { digits } from './digits.js';
import { buildModel, fingerprint, OPTIMIZERS, toTensors } from './model.js';

interface Saved {
  loader: LoaderState;
  model: ModelState;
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
  .parse();
const { epochs, saveEvery, perDigit, workers, optimizer } = program.opts();

const model = buildModel(optimizer);
const args = { split: 'train', perDigit } as const;
const loader = new DataLoader({ dataset: digits, args, shuffle: true, workers, partitions: 2 });
const store = await CheckpointStore.open(program.args[0]);

const saved = await store.load<Saved>();
if (saved) {
  loader.loadStateDict(saved.state.loader);
  await loadModelState(model, saved.state.model);
}
console.log(`${saved ? 'Resuming' : 'Starting'} at step ${loader.step}, in epoch ${loader.epoch}.`);

/** Both states are taken at the call, so call it between batches. */
async function save(): Promise<void> {
  const { step } = loader;
  await store.save(step, { loader: loader.stateDict(), model: await modelState(model) });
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
  callbacks: {
    async onBatchEnd() {
      trained++;
      model.stopTraining = stopping;
      if (!due) return;
      // Training goes on while one save is written. A failed save ends the process.
      await saving;
      [due, saving] = [false, save()];
    },
  },
});
clearInterval(timer);
await saving;
await save();
await Promise.all([loader.close(), store.close()]);
console.log(`Trained on ${trained} batches, up to step ${loader.step}.`);

if (loader.epoch < epochs) {
  console.log('Stopped. Run the same command to go on.');
  process.exitCode = 1;
} else {
  const test = new DataLoader({
    dataset: digits,
    args: { split: 'test' } as const,
    batchSize: 250,
  });
  const [, accuracy] = (await model.evaluateDataset(toTfDataset(test, toTensors), {})) as Scalar[];
  await test.close();
  console.log(`Test accuracy: ${(accuracy.arraySync() * 100).toFixed(1)}%`);
  console.log(`Weights: ${fingerprint(model)}`);
}
