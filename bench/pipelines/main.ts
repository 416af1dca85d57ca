import { commandFor, parseCount } from '../setup.js';
import { measureBucket } from './bucket.js';
import { measureDeltas } from './deltas.js';
import { measureConcurrentMap, measureThrough } from './speed.js';

const PARTS = ['through', 'deltas', 'bucket', 'map'];

const { parts, rounds } = commandFor('bench:pipelines', PARTS)
  .option('--rounds <count>', 'runs of each entrant', parseCount, 31)
  .parse()
  .opts<{ parts: string[]; rounds: number }>();

if (parts.includes('through')) await measureThrough(rounds);
if (parts.includes('deltas')) await measureDeltas();
if (parts.includes('bucket')) await measureBucket();
if (parts.includes('map')) await measureConcurrentMap(rounds);
