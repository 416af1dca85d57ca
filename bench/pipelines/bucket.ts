/** How much of a padded batch is wasted, on lengths with a long tail. */
import { from, type Pipeline, type Random } from 'dogear/data';
import { DataLoader } from 'dogear/loader';
import { atMost, figure, printTable } from '../report.js';

const ROWS = 50_000;
const MAX_TOKENS = 16_384;
const LONGEST = 4096;

function normal(random: Random): number {
  return Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
}

const LENGTHS: Record<string, (random: Random) => number> = {
  'Log-normal, median 200, σ 1': (random) => 200 * Math.exp(normal(random)),
  'Log-normal, median 60, σ 1.5': (random) => 60 * Math.exp(1.5 * normal(random)),
  'Pareto from 20, α 1.2': (random) => 20 / (1 - random()) ** (1 / 1.2),
};

export async function measureBucket(): Promise<void> {
  const table = [];
  for (const [name, draw] of Object.entries(LENGTHS)) {
    const get = (_: number, random: Random): number => Math.min(LONGEST, Math.ceil(draw(random)));
    const lengths = from({ length: ROWS, get });
    const plain = await padded(lengths.batch(32));
    const { padding, full, rate } = await padded(
      lengths.bucket({ length: Number, maxTokens: MAX_TOKENS }),
    );
    table.push({
      Lengths: name,
      'Padding of batch(32), %': figure(plain.padding),
      'Padding of bucket, %': atMost(padding, 10),
      'Full, %': `${figure(full)} (${full >= 80 ? '≥' : 'MISSES'} 80)`,
      'Rows a second': figure(rate),
    });
  }
  printTable(`bucket with maxTokens: ${MAX_TOKENS}, on lengths up to ${LONGEST}`, table);
}

/** `full` counts real tokens alone, as a share of `maxTokens`. */
async function padded(
  batches: Pipeline<number[]>,
): Promise<Record<'padding' | 'full' | 'rate', number>> {
  await using loader = new DataLoader({ dataset: () => batches, batchSize: null });
  const started = performance.now();
  let [tokens, slots] = [0, 0];
  for await (const lengths of loader) {
    for (const length of lengths) tokens += length;
    slots += lengths.length * Math.max(...lengths);
  }
  return {
    padding: 100 * (1 - tokens / slots),
    full: (100 * tokens) / (loader.step * MAX_TOKENS),
    rate: (1000 * ROWS) / (performance.now() - started),
  };
}
