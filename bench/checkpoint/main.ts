import { commandFor, parseScale, scratchFolder } from '../setup.js';
import { measureHistory, measureHuge } from './loading.js';
import { measureBases, measureDeltas } from './saving.js';

const PARTS = {
  deltas: (folder: string, scale: number) => measureDeltas(folder, 100 * scale),
  bases: (folder: string, scale: number) => measureBases(folder, 100 * scale),
  history: (folder: string, scale: number) => measureHistory(folder, 2048 * scale),
  huge: (folder: string, scale: number) => measureHuge(folder, 3072 * scale),
};
const NAMES = Object.keys(PARTS);

const options = commandFor('bench:checkpoint', NAMES)
  .option(
    '--scale <factor>',
    'multiplies all sizes; "huge" needs 13 GB of memory at 1',
    parseScale,
    1,
  )
  .option('--folder <path>', 'a place on the disk to measure')
  .parse()
  .opts<{ parts: (keyof typeof PARTS)[]; scale: number; folder?: string }>();

const folder = scratchFolder(options.folder);
for (const part of options.parts) await PARTS[part](folder, options.scale);
