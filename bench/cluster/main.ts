import { commandFor, parseCount } from '../setup.js';
import { benchCommits } from './commits.js';
import { benchSpeedUp } from './speed-up.js';

const PARTS = { 'speed-up': benchSpeedUp, commits: benchCommits };
const NAMES = Object.keys(PARTS);

const { parts, ranks, ...sizes } = commandFor('bench:cluster', NAMES)
  .option('--rows <count>', 'rows of the CPU-bound job', parseCount, 20_000)
  .option('--rounds <count>', 'runs of that job, of which the best counts', parseCount, 2)
  .option('--ranks <counts...>', 'numbers of simulated ranks', ['2', '16', '64', '256'])
  .option('--commits <count>', 'commits to measure', parseCount, 10)
  .option('--latency-ms <ms>', 'the delay of each simulated request', parseCount, 20)
  .parse()
  .opts<
    { parts: (keyof typeof PARTS)[]; ranks: string[] } & Record<
      'rows' | 'rounds' | 'commits' | 'latencyMs',
      number
    >
  >();

for (const part of parts) await PARTS[part]({ ...sizes, worldSizes: ranks.map(parseCount) });
