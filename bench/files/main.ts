import { commandFor, parseCount, scratchFolder } from '../setup.js';
import { PARTS } from './parts.js';
import { writeSample, type Format, type Sample, type Script } from './samples.js';

const NAMES = Object.keys(PARTS);

const { parts, megabytes, rounds } = commandFor('bench:files', NAMES)
  .option('--megabytes <count>', 'the size of each file', parseCount, 500)
  .option('--rounds <count>', 'passes for each entrant, of which the best counts', parseCount, 2)
  .parse()
  .opts<{ parts: (keyof typeof PARTS)[]; megabytes: number; rounds: number }>();

const folder = scratchFolder();

const samples: Record<string, Sample> = {};
function sample(format: Format, share = 1, script: Script = 'ASCII'): Sample {
  const bytes = Math.round(share * megabytes * 1e6);
  return (samples[format + share + script] ??= writeSample(folder, format, bytes, script));
}

console.log(`Files of ${megabytes} MB`);
for (const part of parts) await PARTS[part]({ sample, rounds });
