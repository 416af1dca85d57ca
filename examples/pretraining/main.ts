/**
 * Feeds a training loop that can be killed at any moment. Start it again, and it goes on. Part-way,
 * its mix changes from mostly prose to mostly code, and each corpus goes on where it stood.
 */
import { crc32 } from 'node:zlib';
import { CheckpointStore } from 'dogear/checkpoint';
import { DataLoader, type LoaderState } from 'dogear/loader';
import { decode } from 'gpt-tokenizer/encoding/gpt2';
import dataset, { BLOCK_TOKENS, type Weights } from './dataset.js';

const SAVE_EVERY = 20;

/** Stands in for a model: it depends on every token that it was given, and on their order. */
interface Model {
  checksum: number;
  blocks: { prose: number; code: number };
}

/** Goes on from the last checkpoint, under these weights, up to a step. */
async function train(store: CheckpointStore, weights: Weights, lastStep: number): Promise<Model> {
  const saved = await store.load<{ loader: LoaderState; model: Model }>();
  const model = saved?.state.model ?? { checksum: 0, blocks: { prose: 0, code: 0 } };
  if (saved && saved.step >= lastStep) return model;

  await using loader = new DataLoader({
    dataset,
    args: weights,
    batchSize: 16,
    workers: 2,
    shuffle: true,
  });
  if (saved) loader.loadStateDict(saved.state.loader);
  console.log(`Starting from step ${loader.step} with the weights ${JSON.stringify(weights)}.`);
  for await (const batch of loader) {
    for (const { corpus, tokens } of batch) {
      model.checksum = crc32(tokens, model.checksum);
      model.blocks[corpus]++;
    }
    const { step } = loader;
    if (step % SAVE_EVERY === 0 || step === lastStep) {
      await store.save(step, { loader: loader.stateDict(), model });
      console.log(`Saved step ${step}: ${JSON.stringify(decode(batch[0].tokens).slice(0, 70))}`);
    }
    if (step === lastStep) break;
  }
  return model;
}

const [location, steps = '1000', changeAt = '600'] = process.argv.slice(2);
if (location && [steps, changeAt].every((count) => /^[1-9]\d*$/.test(count))) {
  await using store = await CheckpointStore.open(location);
  await train(store, { prose: 3, code: 1 }, Math.min(Number(changeAt), Number(steps)));
  const { blocks, checksum } = await train(store, { prose: 1, code: 3 }, Number(steps));
  console.log(
    `Read ${blocks.prose} blocks of prose and ${blocks.code} of code, of ${BLOCK_TOKENS} tokens each.`,
  );
  console.log(`The checksum of all tokens is ${checksum.toString(16)}.`);
} else {
  console.error(
    'Usage: node dist/examples/pretraining/main.js CHECKPOINT_FOLDER [STEPS] [CHANGE_AT]',
  );
  process.exitCode = 2;
}
