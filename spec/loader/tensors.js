import { createRequire } from 'node:module';
import { defineDataset } from 'dogear/data';
import { useTensorflow } from 'dogear/tfjs';

const tf = createRequire(import.meta.url)('@tensorflow/tfjs');
tf.env().set('IS_NODE', false); // Keeps its advice to install a native backend off the terminal.

/** Counts in a tensor, and tells Dogear of tfjs only once it is called. */
export const counter = defineDataset(import.meta.url, () => {
  useTensorflow(tf);
  const state = { count: tf.scalar(0) };
  return {
    async *[Symbol.asyncIterator]() {
      for (;;) {
        state.count = state.count.add(1);
        yield (await state.count.data())[0];
      }
    },
    stateDict: () => state,
    loadStateDict: (saved) => void Object.assign(state, saved),
  };
});

export default () => [{ x: tf.ones([2]) }];
