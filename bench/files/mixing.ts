/** How well each way of shuffling mixes a file that is sorted by label, and what it costs. */
import { atLeast, figure, printTable } from '../report.js';
import { spreadOf } from '../turns.js';
import { peakOf } from './costs.js';
import { loaderOf, timeLoader, type Args, type Options } from './dataset.js';
import { inTurns, type Setting } from './setting.js';

const SORTED_BYTES = 63e6;
const LABELS = 10;
const BATCH_SIZE = 64;

const WAYS: Record<string, [args: Partial<Args>, options: Options, target?: number]> = {
  None: [{}, {}],
  '`shuffle: true`': [{}, { shuffle: true }],
  '`.shuffle(10_000)`': [{ buffer: 10_000 }, {}],
  '`shuffle: true`, `.shuffle(10_000)`': [{ buffer: 10_000 }, { shuffle: true }],
  '`shuffle: true`, `partitions: 8`': [{}, { shuffle: true, partitions: 8 }],
  '`shuffle: true`, `interleave: 16`': [{ interleave: 16 }, { shuffle: true }],
  '`interleave: 64`': [{ interleave: 64 }, {}, 9.5],
  '`shuffle: true`, `interleave: 64`': [{ interleave: 64 }, { shuffle: true }, 9.5],
};

/** The mean number of labels in a batch, and the size of a state from the middle of the epoch. */
async function survey(args: Args, options: Options): Promise<{ labels: number; bytes: number }> {
  await using loader = loaderOf(args, options);
  let [labels, bytes, batches] = [0, 0, 0];
  for await (const batch of loader) {
    labels += new Set(batch.map(({ id }) => Math.floor((LABELS * id) / args.rows))).size;
    if (++batches !== Math.floor(args.rows / BATCH_SIZE / 2)) continue;
    bytes = Buffer.byteLength(JSON.stringify(loader.stateDict()));
  }
  return { labels: labels / batches, bytes };
}

export async function mixing({ sample, rounds }: Setting): Promise<void> {
  const file = sample({ bytes: SORTED_BYTES });
  const ways = Object.entries(WAYS).map(([name, [args, options, target]]) => ({
    ...{ name, target },
    args: { ...file, ...args },
    options: { ...options, batchSize: BATCH_SIZE },
  }));
  const entrants = ways.map((way) => () => timeLoader(way.args, way.options));
  const times = await inTurns(Math.min(rounds, 3), entrants);
  const table: Record<string, string>[] = [];
  for (const [i, { name, args, options, target }] of ways.entries()) {
    const { labels, bytes } = await survey(args, options);
    table.push({
      Way: name,
      'Labels in a batch': atLeast(labels, target).replace(' ×', ''),
      'A pass, ms': spreadOf(times[i]),
      'Peak memory, MB': figure(peakOf(args, options).mb),
      'State, kB': figure(bytes / 1000),
    });
  }
  printTable(`63 MB sorted by ${LABELS} labels, in batches of ${BATCH_SIZE}`, table);
}
