import { commandFor, parseCount, parseScale } from '../setup.js';
import { startPython } from '../python.js';
import { measureMemory } from './memory.js';
import { measureResume } from './resume.js';
import { measureLargeRows, measureMap } from './rows.js';
import { measureSaves, measureSpeed } from './speed.js';

const PARTS = ['memory', 'resume', 'large', 'map', 'saves', 'speed'];

const { parts, rounds, scale, python } = commandFor('bench:loader', PARTS)
  .option('--rounds <count>', 'runs of each entrant', parseCount, 5)
  .option('--scale <factor>', 'makes the runs of memory, saves and speed longer', parseScale, 1)
  .option('--python <command>', 'a Python that has torchdata, to race that too')
  .parse()
  .opts<{ parts: string[]; rounds: number; scale: number; python?: string }>();

if (parts.includes('memory')) await measureMemory(scale);
if (parts.includes('resume')) await measureResume();
if (parts.includes('large')) await measureLargeRows(rounds);
if (parts.includes('map')) await measureMap(rounds);
if (parts.includes('saves') || parts.includes('speed')) {
  const peer = python
    ? await startPython<{ version: string }>(python, 'loader/torchdata_peer.py')
    : undefined;
  console.log(peer ? `torchdata ${peer.greeting.version}` : 'No torchdata: name one with --python');
  try {
    if (parts.includes('saves')) await measureSaves(rounds, scale, peer);
    if (parts.includes('speed')) await measureSpeed(rounds, scale, peer);
  } finally {
    peer?.close();
  }
}
