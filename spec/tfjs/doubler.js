// Follows a state, doubles its numbers, and replies with a delta. It loads tfjs only if told to.
import { parentPort } from 'node:worker_threads';
import { IncrementalState } from 'dogear';
import { useTensorflow } from 'dogear/tfjs';
import { loadTensorflow } from '../../dist/bench/tensors/tensorflow.js';

const [name] = process.argv.slice(2);
if (name) useTensorflow(name.includes('node') ? loadTensorflow(name).tf : await import(name));

(parentPort ?? process).on('message', (delta) => {
  const tracker = new IncrementalState();
  tracker.applyDelta(delta);
  const { numbers, words } = tracker.getState();
  const doubled = name ? numbers.mul(2) : { ...numbers, data: numbers.data.map((n) => n * 2) };
  const reply = tracker.generateDelta({ numbers: doubled, words, seenAs: words.constructor.name });
  if (parentPort) parentPort.postMessage(reply);
  else process.send(reply);
});
