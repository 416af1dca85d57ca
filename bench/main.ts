import { writeFile } from 'node:fs/promises';
import { Option } from 'commander';
import { commandFor, parseCount } from './setup.js';
import { drawChart } from './chart.js';
import { measureMemory } from './memory.js';
import { measureRelease, RELEASE_WORKLOADS } from './release.js';
import { measureScaling } from './scaling.js';
import { measureSpeed } from './speed.js';
import { startTorchdata } from './torchdata.js';
import { measureTracked, TRACKED_WORKLOADS } from './tracked.js';
import { measureUpdate } from './update.js';
import { workloads, type WorkloadName } from './workloads.js';

const PARTS = ['speed', 'scaling', 'update', 'tracked', 'release', 'memory'];
const NAMES = Object.keys({ ...workloads, ...TRACKED_WORKLOADS, ...RELEASE_WORKLOADS });

const options = commandFor('bench', PARTS)
  .addOption(new Option('--workloads <names...>', 'on what').choices(NAMES).default(NAMES))
  .option('--rounds <count>', 'turns for each entrant', parseCount, 61)
  .option('--python <command>', 'a Python that has torchdata, to race that too')
  .option('--release <folder>', 'a built checkout of another release, to race that')
  .option('--chart <file>', 'where to draw the speeds as SVG; it needs --python')
  .parse()
  .opts<{
    parts: string[];
    workloads: string[];
    rounds: number;
    python?: string;
    release?: string;
    chart?: string;
  }>();
const { parts, rounds } = options;
const names = options.workloads.filter((name): name is WorkloadName => name in workloads);

if (parts.includes('speed')) {
  const torchdata = options.python ? await startTorchdata(options.python) : undefined;
  console.log(
    torchdata ? `torchdata ${torchdata.version}` : 'No torchdata: name one with --python',
  );
  const results = await measureSpeed(names, rounds, torchdata).finally(() => torchdata?.close());
  if (options.chart) await writeFile(options.chart, drawChart(results));
}
if (parts.includes('scaling')) await measureScaling(names, rounds);
if (parts.includes('update')) await measureUpdate(rounds);
if (parts.includes('tracked')) await measureTracked(options.workloads, rounds);
if (parts.includes('release')) {
  if (options.release) await measureRelease(options.release, options.workloads, rounds);
  else console.log('No other release: name one with --release');
}
if (parts.includes('memory')) await measureMemory(names);
