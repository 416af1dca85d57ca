import { from } from 'dogear/data';
import { describe, expect, it, onTestFinished } from 'vitest';
import { expectRefusal, open, range, read, throughJson, warnings } from '../../loader/drive.js';

const failIf = (isBad) => async (n) => {
  if (isBad(n)) throw new Error(`No image ${n}`);
  return n;
};

describe.each([1, 4])("map with onError: 'skip' at concurrency %i", (concurrency) => {
  const skipping = (isBad, source = from(range(30))) =>
    source.map(failIf(isBad), { onError: 'skip', concurrency });
  const loaderOf = (pipeline, state?) => open({ dataset: () => pipeline, batchSize: 2 }, state);

  it('leaves out and counts the rows for which its function throws, and says why', async () => {
    const loader = loaderOf(skipping((n) => n % 10 === 9));
    expect((await read(loader)).flat()).toEqual(range(30).filter((n) => n % 10 !== 9));
    expect(loader.skipped).toBe(3);
    expect(warnings.join()).toMatch(/row 9 .*No image 9/);
  });

  it('neither revives a skipped row nor skips one that was handed out, when failures differ', async () => {
    const wasBad = (n) => n % 3 === 1;
    for (const steps of range(9).slice(1)) {
      const first = loaderOf(skipping(wasBad));
      const before = (await read(first, { steps })).flat();
      const last = before.at(-1);
      const second = loaderOf(
        skipping((n) => n <= last && !wasBad(n)),
        throughJson(first.stateDict()),
      );
      expect((await read(second)).flat()).toEqual(range(30).slice(last + 1));
      expect(second.skipped).toBe(range(last).filter(wasBad).length);
    }
  });

  it('can be turned on for a run that stopped at a bad row', async () => {
    const first = loaderOf(
      from(range(30)).map(
        failIf((n) => n === 8),
        { concurrency },
      ),
    );
    await expect(read(first)).rejects.toThrow('No image 8');
    const second = loaderOf(
      skipping((n) => n === 8),
      first.stateDict(),
    );
    expect((await read(second)).flat()).toEqual(range(30).slice(9));
  });

  it('throws the errors of earlier stages', async () => {
    const source = from(range(30)).map(failIf((n) => n === 5));
    await expect(read(loaderOf(skipping(() => false, source)))).rejects.toThrow('No image 5');
  });
});

describe("map with onError: 'skip'", () => {
  it('skips and counts a row that a later map reads ahead only after a resume', async () => {
    const options = (concurrency) => ({
      dataset: () =>
        from(range(4))
          .map(
            failIf((n) => n === 2),
            { onError: 'skip' },
          )
          .flatMap((n) => Array(4).fill(n))
          .map(Number, { concurrency }),
      batchSize: 1,
    });
    const first = open(options(1));
    await read(first, { steps: 2 });
    const second = open(options(12), first.stateDict());
    expect((await read(second)).join('')).toBe('0011113333');
    expect(second.skipped).toBe(1);
  });

  it('does not search for ever in an input that repeats', () => {
    // Each of some 200,000 skips would capture a stack.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    onTestFinished(() => void (Error.stackTraceLimit = stackTraceLimit));
    const error = new Error('Broken');
    const fail = () => {
      throw error;
    };
    const dataset = () => from(range(9)).repeat().map(fail, { onError: 'skip' });
    return expectRefusal(() => read(open({ dataset })), 'NO_ROWS', 'map');
  });
});
