import { writeFile } from 'node:fs/promises';
import { cpus } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { drawChart } from './chart.js';
import { measureMemory } from './memory.js';
import { measureScaling } from './scaling.js';
import { measureSpeed } from './speed.js';
import { startTorchdata } from './torchdata.js';
import { measureUpdate } from './update.js';
import { workloads, type WorkloadName } from './workloads.js';

const PARTS = ['speed', 'scaling', 'update', 'memory'];
const NAMES = Object.keys(workloads);

function parseRounds(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1.');
  return Number(text);
}

const options = new Command('npm run bench --')
  .addOption(new Option('--parts <names...>', 'what to measure').choices(PARTS).default(PARTS))
  .addOption(new Option('--workloads <names...>', 'on what').choices(NAMES).default(NAMES))
  .option('--rounds <count>', 'turns for each entrant', parseRounds, 61)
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

console.log(`Node ${process.version} on ${cpus().length} cores of ${cpus()[0].model}`);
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
