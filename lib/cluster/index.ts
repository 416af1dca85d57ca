export type { Cluster } from './cluster.js';
export type { ClusterOptions } from './cluster-options.js';
export { createCluster } from './create-cluster.js';
export type { Provider } from './provider/options.js';
export type { RunOptions } from './run-options.js';
export type { RunResult } from './supervise.js';
