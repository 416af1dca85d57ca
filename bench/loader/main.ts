import { commandFor, parseCount } from '../setup.js';
import { startPython } from '../python.js';
import { measureMemory } from './memory.js';
import { measureResume } from './resume.js';
import { measureLargeRows, measureMap } from './rows.js';
import { measureSaves, measureSpeed } from './speed.js';

const PARTS = ['memory', 'resume', 'large', 'map', 'saves', 'speed'];

const { parts, rounds, python } = commandFor('bench:loader', PARTS)
  .option('--rounds <count>', 'runs of each entrant', parseCount, 5)
  .option('--python <command>', 'a Python that has torchdata, to race that too')
  .parse()
  .opts<{ parts: string[]; rounds: number; python?: string }>();

if (parts.includes('memory')) await measureMemory();
if (parts.includes('resume')) await measureResume();
if (parts.includes('large')) await measureLargeRows(rounds);
if (parts.includes('map')) await measureMap(rounds);
if (parts.includes('saves') || parts.includes('speed')) {
  const peer = python
    ? await startPython<{ version: string }>(python, 'loader/torchdata_peer.py')
    : undefined;
  console.log(peer ? `torchdata ${peer.greeting.version}` : 'No torchdata: name one with --python');
  try {
    if (parts.includes('saves')) await measureSaves(rounds, peer);
    if (parts.includes('speed')) await measureSpeed(rounds, peer);
  } finally {
    peer?.close();
  }
}
