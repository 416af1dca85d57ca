import { expect, it } from 'vitest';
import { open, read } from './drive.js';
import { counter } from './tensors.js';

it("a new worker gets tensors back if the dataset's function calls useTensorflow", async () => {
  const first = open({ dataset: counter, batchSize: 3 });
  expect(await read(first, { steps: 1 })).toEqual([[1, 2, 3]]);
  const second = open({ dataset: counter, batchSize: 3, workers: 1 }, first.stateDict());
  expect(await read(second, { steps: 1 })).toEqual([[4, 5, 6]]);
});
