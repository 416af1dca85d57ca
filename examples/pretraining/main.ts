/** Feeds a training loop that can be killed at any moment. Start it again, and it goes on. */
import { crc32 } from 'node:zlib';
import { decode } from 'gpt-tokenizer/encoding/gpt2';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { DataLoader, type LoaderState } from '../../lib/loader/index.js';
import dataset, { BLOCK_TOKENS } from './dataset.js';

const SAVE_EVERY = 20;

/** Stands in for a model: it depends on every token that it was given, and on their order. */
interface Model {
  checksum: number;
  blocks: { prose: number; code: number };
}

async function train(location: string, steps: number): Promise<void> {
  await using store = await CheckpointStore.open(location);
  await using loader = new DataLoader({ dataset, batchSize: 16, workers: 2, shuffle: true });
  const saved = await store.load<{ loader: LoaderState; model: Model }>();
  const model = saved?.state.model ?? { checksum: 0, blocks: { prose: 0, code: 0 } };
  if (saved) loader.loadStateDict(saved.state.loader);
  console.log(`Starting from step ${loader.step} of ${steps}.`);

  if (loader.step < steps) {
    for await (const batch of loader) {
      for (const { corpus, tokens } of batch) {
        model.checksum = crc32(tokens, model.checksum);
        model.blocks[corpus]++;
      }
      const { step } = loader;
      if (step % SAVE_EVERY === 0 || step === steps) {
        await store.save(step, { loader: loader.stateDict(), model });
        console.log(`Saved step ${step}: ${JSON.stringify(decode(batch[0].tokens).slice(0, 70))}`);
      }
      if (step === steps) break;
    }
  }
  const { prose, code } = model.blocks;
  console.log(`Read ${prose} blocks of prose and ${code} of code, of ${BLOCK_TOKENS} tokens each.`);
  console.log(`The checksum of all tokens is ${model.checksum.toString(16)}.`);
}

const [location, steps = '1000'] = process.argv.slice(2);
if (location && /^[1-9]\d*$/.test(steps)) {
  await train(location, Number(steps));
} else {
  console.error('Usage: node dist/examples/pretraining/main.js CHECKPOINT_FOLDER [STEPS]');
  process.exitCode = 2;
}
