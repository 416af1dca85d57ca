import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { commandFor, parseCount, parseScale, scratchFolder } from '../setup.js';
import { ledger, memory, versions } from './memory.js';
import { paidCalls } from './paid.js';
import { unchanged } from './sink.js';
import { slowCalls, trivial } from './speed.js';

const PARTS = { paidCalls, trivial, slowCalls, memory, ledger, unchanged, versions };
const NAMES = Object.keys(PARTS);

const command = commandFor('bench:jobs', NAMES)
  .option('--scale <share>', 'the share of the full sizes to run', parseScale, 1)
  .option('--rounds <count>', 'runs of each program, but in paidCalls', parseCount, 3)
  .option('--release <folder>', 'a built checkout of another release, to race that in trivial')
  .parse();
const { parts, scale, rounds, release } = command.opts<{
  parts: (keyof typeof PARTS)[];
  scale: number;
  rounds: number;
  release?: string;
}>();

const root = scratchFolder();

for (const part of parts) {
  const folder = mkdtempSync(join(root, part));
  await PARTS[part](folder, { scaled: (size) => Math.ceil(scale * size), rounds, release });
  rmSync(folder, { recursive: true });
}
