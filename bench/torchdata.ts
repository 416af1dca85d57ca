import { startPython } from './python.js';
import type { Entrant } from './race.js';

export interface Torchdata {
  version: string;
  /** Nothing for a workload that has no Python twin. */
  entrant(workload: string): Entrant | undefined;
  close(): void;
}

/** Starts one Python process, which takes its turns in the same races as the others. */
export async function startTorchdata(python: string): Promise<Torchdata> {
  const { greeting, ask, close } = await startPython<{ version: string; workloads: string[] }>(
    python,
    'torchdata_peer.py',
  );
  return {
    version: greeting.version,
    entrant: (workload) =>
      greeting.workloads.includes(workload) ? (millis) => ask({ workload, millis }) : undefined,
    close,
  };
}
