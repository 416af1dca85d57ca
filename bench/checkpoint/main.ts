import { commandFor, parseCount, parseScale, scratchFolder } from '../setup.js';
import { measureHistory, measureHuge } from './loading.js';
import { measureBases, measureDeltas } from './saving.js';
import { measureChains, measureSnapshots } from './snapshots.js';

const PARTS = {
  snapshots: (_: string, scale: number) => measureSnapshots(2000 * scale, options.rounds),
  chains: () => measureChains(),
  deltas: (folder: string, scale: number) => measureDeltas(folder, 100 * scale),
  bases: (folder: string, scale: number) => measureBases(folder, 100 * scale),
  history: (folder: string, scale: number) => measureHistory(folder, 2048 * scale),
  huge: (folder: string, scale: number) => measureHuge(folder, 3072 * scale, 1),
  'huge-in-parts': (folder: string, scale: number) => measureHuge(folder, 3072 * scale, 300),
};
const NAMES = Object.keys(PARTS);

interface Options {
  parts: string[];
  scale: number;
  rounds: number;
  folder?: string;
}

const options: Options = commandFor('bench:checkpoint', NAMES)
  .option(
    '--scale <factor>',
    'multiplies all sizes; "huge" needs 10 GB of memory at 1',
    parseScale,
    1,
  )
  .option('--rounds <count>', 'runs of each entrant, where medians are given', parseCount, 3)
  .option('--folder <path>', 'a place on the disk to measure')
  .parse()
  .opts();

const folder = scratchFolder(options.folder);
for (const part of options.parts) {
  await PARTS[part as keyof typeof PARTS](folder, options.scale);
  globalThis.gc?.();
}
