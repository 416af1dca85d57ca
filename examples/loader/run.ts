/** One run of a training loop that saves after every batch, and resumes if it can. */
import { CheckpointStore } from 'dogear/checkpoint';
import { DataLoader, type LoaderOptions, type LoaderState } from 'dogear/loader';
import { openStorage } from 'dogear/storage';
import { count, OPTIONS, train } from './dataset.js';
import { Meter } from './meter.js';

export interface Run extends Pick<LoaderOptions, 'workers' | 'mode'> {
  files: string[];
  folder: string;
  /** The batches after which it kills one of its workers, and itself. */
  kills?: { worker: number; self: number };
}

export interface Saved {
  loader: LoaderState;
  digest: number;
}

const { files, folder, kills, ...workers }: Run = JSON.parse(process.argv[2]);
const storage = await openStorage(`${folder}/checkpoints`);
const meter = new Meter(storage, `${folder}/whole.bin`);
await using store = await CheckpointStore.open(storage, { writer: meter });
await using loader = new DataLoader({ ...OPTIONS, ...workers, args: { files } });

const saved = await store.load<Saved>();
let digest = saved?.state.digest ?? 0;
if (saved) {
  loader.loadStateDict(saved.state.loader);
  console.log(`The checkpoint is at batch ${count(saved.step)}. Going on from the next.`);
}

for await (const batch of loader) {
  digest = train(digest, batch);
  await meter.timeSave(() => store.save(loader.step, { loader, digest }));
  await meter.sampleWhole(loader);
  if (loader.step === kills?.worker) {
    console.log(`Killing a worker at batch ${count(loader.step)}.`);
    process.kill(batch[0].pid, 'SIGKILL');
  }
  if (loader.step === kills?.self) {
    meter.report();
    console.log(`Killing the whole run with SIGKILL at batch ${count(loader.step)}.`);
    process.kill(process.pid, 'SIGKILL');
  }
}
