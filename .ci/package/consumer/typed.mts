/** Compiles against every entry point, with no optional peer and no library left unchecked. */
import { DogearError, IncrementalState } from 'dogear';
import { CheckpointStore } from 'dogear/checkpoint';
import { createCluster } from 'dogear/cluster';
import { defineDataset, jsonl, type DatasetContext } from 'dogear/data';
import { runJob } from 'dogear/jobs';
import { DataLoader, type LoaderState } from 'dogear/loader';
import { openStorage } from 'dogear/storage';
import { checkResumable } from 'dogear/testing';
import { toTfDataset } from 'dogear/tfjs';

const dataset = defineDataset(import.meta.url, ({ args }: DatasetContext<{ files: string }>) =>
  jsonl<{ text: string }>(args.files).map(({ text }) => ({ length: text.length })),
);
const args = { files: '*.jsonl' };

await using loader = new DataLoader({ dataset, args });
await using store = await CheckpointStore.open(await openStorage('memory:'));
const saved = await store.load<LoaderState>();
if (saved) loader.loadStateDict(saved.state);
toTfDataset(loader, (rows) => rows.map((row) => row.length.toFixed()));
await checkResumable(dataset, { args });
await runJob({ dataset, args, checkpoint: 'c', process: (rows) => [rows[0]?.length.toFixed()] });
// @ts-expect-error The rows have no such field.
await runJob({ dataset, args, checkpoint: 'c', process: (rows) => [rows[0]?.text] });

await using cluster = createCluster({ type: 'local' });
await cluster.run(['node', 'job.mjs'], { ranks: 2 }).catch((error: unknown) => {
  if (!(error instanceof DogearError && error.code === 'RANK_FAILED')) throw error;
});
new IncrementalState({ step: 0 }).update((draft) => void draft.step++);
