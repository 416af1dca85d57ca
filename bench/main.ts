import { writeFile } from 'node:fs/promises';
import { Option } from 'commander';
import { commandFor, parseCount } from './setup.js';
import { drawChart } from './chart.js';
import { measureMemory } from './memory.js';
import { measureScaling } from './scaling.js';
import { measureSpeed } from './speed.js';
import { startTorchdata } from './torchdata.js';
import { measureUpdate } from './update.js';
import { workloads, type WorkloadName } from './workloads.js';

const PARTS = ['speed', 'scaling', 'update', 'memory'];
const NAMES = Object.keys(workloads);

const options = commandFor('bench', PARTS)
  .addOption(new Option('--workloads <names...>', 'on what').choices(NAMES).default(NAMES))
  .option('--rounds <count>', 'turns for each entrant', parseCount, 61)
  .option('--python <command>', 'a Python that has torchdata, to race that too')
  .option('--chart <file>', 'where to draw the speeds as SVG')
  .parse()
  .opts<{
    parts: string[];
    workloads: WorkloadName[];
    rounds: number;
    python?: string;
    chart?: string;
  }>();
const { parts, workloads: names, rounds } = options;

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
if (parts.includes('memory')) await measureMemory(names);
