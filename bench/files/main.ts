import { mkdirSync } from 'node:fs';
import { commandFor, parseCount, scratchFolder } from '../setup.js';
import { COSTS } from './costs.js';
import { latency } from './latency.js';
import { mixing } from './mixing.js';
import { sampleIn } from './samples.js';
import type { Setting } from './setting.js';
import { SPEED } from './speed.js';

const PARTS = { ...SPEED, latency, mixing, ...COSTS };

interface Flags {
  parts: (keyof typeof PARTS)[];
  megabytes: number;
  rounds: number;
  folder?: string;
  engines: boolean;
}

const flags = commandFor('bench:files', Object.keys(PARTS))
  .option('--megabytes <count>', 'the size of each file, as JSONL', parseCount, 60)
  .option('--rounds <count>', 'passes for each entrant, of which the median counts', parseCount, 5)
  .option('--folder <path>', 'where to keep the files for another run')
  .option('--no-engines', 'leave out DuckDB and nodejs-polars')
  .parse()
  .opts<Flags>();

const { parts, megabytes, rounds, engines, folder = scratchFolder() } = flags;
const bytes = megabytes * 1e6;
const setting: Setting = {
  ...{ bytes, folder, rounds, engines },
  sample: (recipe) => sampleIn(folder, { format: 'jsonl', text: 'documents', bytes, ...recipe }),
};

mkdirSync(folder, { recursive: true });
console.log(`Files of ${megabytes} MB`);
for (const part of parts) await PARTS[part](setting);
