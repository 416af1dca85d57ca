/** Ranks work together, so all must fit at once. Ray would start some and queue the rest for good. */
import { DogearError } from '../../errors.js';
import type { RunSettings } from '../run-options.js';
import type { RayClient } from './client.js';

interface Node {
  state: string;
  resources_total: { CPU?: number; GPU?: number };
}

interface ClusterStatus {
  data?: { clusterStatus?: { autoscalerReport?: { activeNodes?: object } } };
}

export interface Room {
  nodes: number;
  /** How many ranks they could hold if they ran nothing else. */
  ranks: number;
}

export async function measureRoom(
  client: RayClient,
  run: RunSettings,
  signal: AbortSignal,
): Promise<Room> {
  const path = 'api/v0/nodes?limit=10000';
  const reply = await client.call<{ data: { result: { result: Node[] } } }>('GET', path, {
    signal,
  });
  // A proxy may let only the Jobs API through. Then the wait for a start is the only check.
  if (!reply) return { nodes: 0, ranks: Infinity };
  const nodes = reply.data.result.result.filter(({ state }) => state === 'ALIVE');
  const places = nodes.map(({ resources_total: { CPU = 0, GPU = 0 } }) =>
    Math.floor(
      Math.min(CPU / run.cpusPerRank, run.gpusPerRank ? GPU / run.gpusPerRank : Infinity) + 1e-9,
    ),
  );
  return { nodes: nodes.length, ranks: places.reduce((sum, count) => sum + count, 0) };
}

/** Where no autoscaler can add nodes, Ray makes up a node type for each, named for its id. */
export async function isFixedInSize(client: RayClient, signal: AbortSignal): Promise<boolean> {
  const reply = await client.call<ClusterStatus>('GET', 'api/cluster_status', { signal });
  const types = Object.keys(reply?.data?.clusterStatus?.autoscalerReport?.activeNodes ?? {});
  return types.length > 0 && types.every((type) => /^node_?[\da-f]{56}$/i.test(type));
}

export function describeLack(room: Room, { ranks, cpusPerRank, gpusPerRank }: RunSettings): string {
  const need = `${ranks} ranks of ${cpusPerRank} CPU and ${gpusPerRank} GPU`;
  return `Expected room for ${need}; found room for ${room.ranks} on ${room.nodes} Ray node(s).`;
}

export function tooSmall(room: Room, run: RunSettings, advice = 'add nodes'): DogearError {
  const problem = `${describeLack(room, run)} Ask for fewer ranks, CPUs or GPUs, or ${advice}.`;
  return new DogearError('CLUSTER_TOO_SMALL', problem);
}
