import { race } from './race.js';
import { atMost, figure, printTable } from './report.js';
import { dogear } from './senders.js';
import { requireRight, trial } from './trial.js';
import { workloads, type WorkloadName } from './workloads.js';

/** Races each workload against itself with ten times the state. */
export async function measureScaling(names: WorkloadName[], rounds: number): Promise<void> {
  const rows = [];
  for (const name of names.filter((each) => each !== 'cursor')) {
    const [small, large] = [1, 10].map((scale) => trial(workloads[name], dogear, scale));
    const costs = await race({ small: small.entrant, large: large.entrant }, rounds);
    requireRight(name, small, large);
    rows.push({
      Workload: name,
      'µs at 10 ×': figure(costs.large.micros),
      'Times as long': atMost(costs.large.micros / costs.small.micros, 12),
    });
  }
  printTable('Ten times the state', rows);
}
