/** Changes that leave a size as it was, and so could pass for smaller ones. */
import { isDeepStrictEqual } from 'node:util';
import { expect, it } from 'vitest';
import { IncrementalState } from '../../lib/state/index.js';

function expectFollowed(...states) {
  const [sender, receiver] = [new IncrementalState(), new IncrementalState()];
  for (const state of states) {
    receiver.applyDelta(sender.generateDelta(state));
    const got = receiver.getState();
    expect(Object.keys(got)).toEqual(Object.keys(state));
    for (const key in state) expect(isDeepStrictEqual(got[key], state[key]), key).toBe(true);
  }
}

it('follows binary data that becomes another kind of the same size', () => {
  const bytes = (fill) => new Uint8Array(2 ** 17).fill(fill).buffer;
  const kinds = [
    new Float32Array(bytes(1)),
    new Int32Array(bytes(2)),
    Buffer.from(bytes(3)),
    new Uint8Array(bytes(4)),
  ];
  expectFollowed(...kinds.map((data) => ({ data })));
});

it('follows an object in which one key takes the place of another', () => {
  expectFollowed({ a: 1, b: 2 }, { a: 1, c: 2 }, { d: 1, c: 2 }, { e: 1, f: 2 });
});
