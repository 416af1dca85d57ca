import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { describe, expect, it } from 'vitest';
import { IncrementalState } from '../../lib/state/index.js';
import { tensorKit } from './tensor-kit.js';

const script = new URL('doubler.js', import.meta.url);

/** Starts doubler.js, with the tfjs package that it is to load, if any. */
const START = {
  thread(args) {
    const thread = new Worker(script, { argv: args, stderr: true });
    return {
      peer: thread,
      post: (message) => thread.postMessage(message),
      stop: () => thread.terminate(),
    };
  },
  process(args) {
    const child = fork(script, args, { serialization: 'advanced', execArgv: [], silent: true });
    return { peer: child, post: (message) => child.send(message), stop: () => child.kill() };
  },
};

export function threadSuite(tf, packageName) {
  const { contents, expectNoLeaks } = tensorKit(tf);

  describe('deltas of tensors', () => {
    expectNoLeaks();

    it.each([
      ['thread', 'with', 'Tensor'],
      ['thread', 'without', 'Object'],
      ['process', 'with', 'Tensor'],
      ['process', 'without', 'Object'],
    ])('go to a %s %s tfjs, and come back', async (kind, has, seenAs) => {
      const { peer, post, stop } = START[kind](has === 'with' ? [packageName] : []);
      try {
        const words = tf.tensor(['a', 'é']);
        const tracker = new IncrementalState();
        post(tracker.generateDelta({ numbers: tf.tensor([[1, -0]]), words }));
        const [reply] = await once(peer, 'message');
        tracker.applyDelta(reply);
        const state = tracker.getState();
        expect(state.seenAs).toBe(seenAs);
        expect(await Promise.all([state.numbers, state.words].map(contents))).toEqual(
          await Promise.all([tf.tensor([[2, -0]]), words].map(contents)),
        );
      } finally {
        await stop();
      }
    });
  });
}
