import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Entrant } from './race.js';

export interface Torchdata {
  version: string;
  /** Nothing for a workload that has no Python twin. */
  entrant(workload: string): Entrant | undefined;
  close(): void;
}

/** Starts one Python process, which takes its turns in the same races as the others. */
export async function startTorchdata(python: string): Promise<Torchdata> {
  const script = fileURLToPath(new URL('../../bench/torchdata_peer.py', import.meta.url));
  const child = spawn(python, [script], { stdio: ['pipe', 'pipe', 'inherit'] });
  await once(child, 'spawn');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const reply = async <T>(): Promise<T> => {
    const line = await lines.next();
    if (line.done) throw new Error(`${python} stopped. It needs torch and torchdata.`);
    return JSON.parse(line.value);
  };
  const { version, workloads } = await reply<{ version: string; workloads: string[] }>();
  return {
    version,
    entrant(workload) {
      if (!workloads.includes(workload)) return undefined;
      return (millis) => {
        child.stdin.write(`${JSON.stringify({ workload, millis })}\n`);
        return reply();
      };
    },
    close: () => child.stdin.end(),
  };
}
