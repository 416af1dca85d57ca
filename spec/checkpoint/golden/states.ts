/** What the golden stores hold. Add to it only for a new version, with a new folder. */
const tensor = (dtype, shape, data) => ({ $dogear: 'tensor', dtype, shape, data });

export const STEPS = [10, 20, 30, 40];

/** Steps 10 and 20 are bases, and the others deltas of every kind. */
export function goldenState(step, rank) {
  const state = {
    step,
    scalars: [undefined, null, true, -0, NaN, 1.5, -(2n ** 70n), 'é😀', '\ud800'],
    when: new Date(86_400_000 * step),
    seen: new Set([rank, step]),
    shards: new Map([['a.jsonl', { offset: step }]]),
    tokens: Array.from({ length: 40 }, (_, index) => step / 10 + index),
    small: [Buffer.from('raw'), new Int16Array([-1, step])],
    bitmap: new Uint8Array(4096).fill(0xff, 0, step),
    model: {
      kernel: tensor('float32', [2, 2], new Float32Array([0.5, -1, rank, step])),
      mask: tensor('bool', [3], new Uint8Array([1, 0, 1])),
      words: tensor('string', [1], [new Uint8Array([104, 105])]),
    },
    [step < 40 ? 'early' : 'late']: tensor('int32', [], new Int32Array([7])),
  };
  if (rank === 0 || step === 10) return state;
  const large = new Int32Array(16_384).fill(step < 40 ? 1 : 2).fill(step, 100, 102);
  return { large, ...state };
}

/** The steps that the store with folds keeps. The first is the spare of the chain before. */
export const FOLDED_STEPS = [1, 9, 10, 11, 12];

/**
 * `worker` was saved as a tracker, which left at step 6 and came back at 7, and `guest` as one that
 * came at step 11. Step 10 is a fold. `sliced` is in slices, far smaller than a store would make them.
 */
export function foldedState(step) {
  return {
    step,
    worker: step === 6 ? null : { queue: [step, step + 1], raw: Buffer.from([step]) },
    ...(step > 10 && { guest: { seen: new Set([0, step]) } }),
    sliced: new Int32Array(2500).map((_, index) => index),
  };
}
