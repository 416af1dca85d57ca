import { cpus } from 'node:os';
import { Option, program } from 'commander';
import { useTensorflow } from 'dogear/tfjs';
import { atLeast, figure, printTable, spread } from '../report.js';
import { raceState, type Backend, type Workload } from './race-state.js';
import { raceSize } from './race-size.js';
import { tensorflowBackend } from './tensorflow.js';
import { webGpuBackend } from './webgpu.js';

const KIB = 1024;
const MIB = 1024 * KIB;

program
  .addOption(new Option('--backend <name>').choices(['tensorflow', 'webgpu']).default('tensorflow'))
  .option('--only <pattern>', 'the states to run, as a regular expression', '')
  .option('--rounds <count>', 'the turns that each side gets', Number, 21)
  .parse();
const { backend: name, only, rounds } = program.opts();

const backend: Backend = name === 'webgpu' ? await webGpuBackend() : tensorflowBackend();
useTensorflow(backend.tf);
console.log(`Node ${process.version} on ${cpus().length} cores of ${cpus()[0].model}.`);
console.log(
  `The ${name} backend runs on ${backend.adapter}, which is ${backend.isGpu ? 'a' : 'no'} GPU.`,
);

/** The times of a software driver say nothing of a GPU, so they have no targets. */
const onCpu = (target: number): number | undefined =>
  name === 'tensorflow' && !backend.isGpu ? target : undefined;
const WORKLOADS: Record<string, Workload & { target?: number }> = {
  '64 MiB, unchanged': { count: 1, bytes: 64 * MIB, rows: 0, target: onCpu(2.5) },
  '64 MiB, 8 rows changed': { count: 1, bytes: 64 * MIB, rows: 8, target: onCpu(0.9) },
  '200 of 256 KiB, unchanged': { count: 200, bytes: 256 * KIB, rows: 0, target: onCpu(0.9) },
  '200 of 256 KiB, all changed': { count: 200, bytes: 256 * KIB, rows: Infinity },
  // In tensors of 128 MiB, since tfjs's own ops can bind no more on some devices.
  ...((backend.isGpu || only.includes('GiB')) && {
    '1 GiB, unchanged': {
      count: 8,
      bytes: 128 * MIB,
      rows: 0,
      target: backend.isGpu ? 20 : undefined,
    },
  }),
};

const rows = [];
for (const [state, workload] of Object.entries(WORKLOADS)) {
  if (!new RegExp(only).test(state)) continue;
  const { ours, plain, waits, deltaBytes } = await raceState(backend, workload, rounds);
  rows.push({
    State: state,
    'Dogear, µs': spread(ours.quartiles),
    'Download and compare, µs': spread(plain.quartiles),
    Speed: atLeast(plain.quartiles[1] / ours.quartiles[1], workload.target),
    // A download is quick only in the turns where the allocator has warm memory to hand out.
    'Speed, best turns': atLeast(plain.micros / ours.micros, workload.target),
    'Bytes read back': figure(ours.bytes),
    ...(name === 'webgpu' && { Waits: String(waits) }),
    'Delta, bytes': figure(deltaBytes),
  });
}
printTable('Making and encoding a delta', rows);

if (name === 'tensorflow' && new RegExp(only).test('sizes')) {
  const sizes = [];
  for (const kib of [256, 1024, 2048, 4096]) sizes.push(await raceSize(backend, kib * KIB, rounds));
  printTable('Comparing one unchanged tensor', sizes);
}
