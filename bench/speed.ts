import { race, timed, type Entrant, type Standing } from './race.js';
import { atLeast, atMost, figure, printTable, spread } from './report.js';
import { dogear, ELEMENTWISE_PEERS, peers } from './senders.js';
import type { Torchdata } from './torchdata.js';
import { requireRight, trial } from './trial.js';
import { workloads, type Workload, type WorkloadName } from './workloads.js';

const COMPARE = 'Buffer.compare';

/** How many times as fast Dogear must be. `compare` is one Buffer.compare of the same bytes. */
const TARGETS: Partial<Record<WorkloadName, { js?: number; torch?: number; compare?: number }>> = {
  cursor: { js: 1, torch: 4 },
  shards: { js: 2.5, torch: 8 },
  shuffle: { js: 5, torch: 20 },
  records: { js: 3 },
  tokens: { js: 5, torch: 4 },
  bitmap: { compare: 0.55 },
  frozen: { compare: 0.65 },
};

export interface Result {
  name: WorkloadName;
  costs: Record<string, Standing>;
  /** The peers that ran and got it wrong. */
  wrong: string[];
  fastestPeer: string;
  largestDelta: number;
}

/** Races Dogear against its peers on each workload. */
export async function measureSpeed(
  names: WorkloadName[],
  rounds: number,
  torchdata?: Torchdata,
): Promise<Result[]> {
  const results = [];
  for (const name of names) results.push(await raceWorkload(name, rounds, torchdata));
  printTable('Microseconds per step: median (quartiles)', results.map(timesRow));
  printTable("Dogear's speed as a multiple of another's", results.map(ratiosRow));
  printTable('Bytes per step', results.map(bytesRow));
  return results;
}

async function raceWorkload(
  name: WorkloadName,
  rounds: number,
  torchdata?: Torchdata,
): Promise<Result> {
  const workload: Workload = workloads[name];
  const isBinary = TARGETS[name]?.compare !== undefined;
  const ours = trial(workload, dogear);
  const theirs = Object.entries(peers)
    .filter(([peer]) => !(isBinary && ELEMENTWISE_PEERS.includes(peer)))
    .map(([peer, connect]) => ({ peer, ...trial(workload, connect) }));

  const entrants: Record<string, Entrant> = { Dogear: ours.entrant };
  for (const { peer, entrant } of theirs) entrants[peer] = entrant;
  const python = torchdata?.entrant(name);
  if (python) entrants.torchdata = python;
  if (isBinary) entrants[COMPARE] = compareEqualBuffers();
  const costs = await race(entrants, rounds);

  requireRight(name, ours);
  const wrong = theirs.filter(({ isRight }) => !isRight()).map(({ peer }) => peer);
  const [fastestPeer] = theirs
    .map(({ peer }) => peer)
    .filter((peer) => !wrong.includes(peer))
    .sort((a, b) => costs[a].micros - costs[b].micros);
  return { name, costs, wrong, fastestPeer, largestDelta: ours.largestMessage() };
}

function compareEqualBuffers(): Entrant {
  const [a, b] = [Buffer.alloc(2 ** 24, 1), Buffer.alloc(2 ** 24, 1)];
  return timed(
    () => undefined,
    () => Buffer.compare(a, b),
  );
}

function timesRow({ name, costs, wrong }: Result): Record<string, string> {
  const cells = Object.entries(costs).map(([entrant, { quartiles }]) => [
    entrant,
    wrong.includes(entrant) ? 'wrong' : spread(quartiles),
  ]);
  return { Workload: name, ...Object.fromEntries(cells) };
}

function ratiosRow({ name, costs, fastestPeer }: Result): Record<string, string> {
  const against = (entrant: string, target?: number): string =>
    costs[entrant] ? atLeast(costs[entrant].micros / costs.Dogear.micros, target) : '';
  return {
    Workload: name,
    'Fastest JS peer': against(fastestPeer, TARGETS[name]?.js),
    torchdata: against('torchdata', TARGETS[name]?.torch),
    [COMPARE]: against(COMPARE, TARGETS[name]?.compare),
  };
}

function bytesRow({ name, costs, largestDelta }: Result): Record<string, string> {
  const { changed } = workloads[name];
  return {
    Workload: name,
    'New information': figure(changed),
    'Mean delta': figure(costs.Dogear.bytes),
    'Largest delta': atMost(largestDelta, 1.5 * changed + 128),
    torchdata: costs.torchdata ? figure(costs.torchdata.bytes) : '',
    'Whole state by v8': figure(costs['v8, whole'].bytes),
  };
}
