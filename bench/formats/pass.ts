import { webdataset } from '../../lib/data/index.js';
import { DataLoader } from '../../lib/loader/index.js';

export const BATCH_SIZE = 32;

export interface Pass {
  rows: number;
  /** After the last full batch. */
  state: unknown;
}

/** Reads shards inline, and takes the state after every batch. */
export async function readShards(paths: string[]): Promise<Pass> {
  await using loader = new DataLoader({ dataset: () => webdataset(paths), batchSize: BATCH_SIZE });
  const pass: Pass = { rows: 0, state: undefined };
  for await (const batch of loader) {
    pass.rows += batch.length;
    if (batch.length === BATCH_SIZE) pass.state = loader.stateDict();
  }
  return pass;
}
