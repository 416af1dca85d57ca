import { DogearError, warn } from '../errors.js';
import { checkClusterOptions, type ClusterOptions } from './cluster-options.js';
import { Cluster } from './cluster.js';
import type { Launcher } from './launcher.js';
import { localLauncher } from './local/launcher.js';
import { writeConfig } from './provider/config.js';
import { keptLauncher, providerLauncher } from './provider/launcher.js';
import { Machines } from './provider/machines.js';
import { MACHINE_RULES } from './provider/options.js';
import { RayClient } from './ray/client.js';
import { urlLauncher } from './ray/launcher.js';
import { findToken } from './ray/token.js';

/**
 * Makes a place to run ranks: this machine by default, a running Ray cluster, or new machines. It
 * returns at once, while the cluster spawns in the background. Call `destroy()` in a `finally`, or
 * use `await using`. An option that the chosen kind does not use gets the warning
 * `IGNORED_OPTIONS`.
 *
 * @throws `INVALID_ARGUMENT` for a wrong option, credentials file or zone, and for `type: 'ray'`
 * with no `url`, `provider` or `name`. A failure to spawn is thrown by `spawn()` or `run()`.
 * @example
 * await using cluster = createCluster({ type: 'ray', url: 'http://127.0.0.1:8265' });
 * await cluster.run(['node', 'train.js'], { ranks: 8 });
 */
export function createCluster(options: ClusterOptions = {}): Cluster {
  return new Cluster(chooseLauncher(options));
}

function chooseLauncher(options: ClusterOptions): Launcher {
  const timeouts = checkClusterOptions(options);
  const { type = 'local', url, token, provider, name, output } = options;
  const useOnly = (used: string[], reason: string): void => {
    const ignored = Object.entries(options)
      .filter(([option, value]) => value !== undefined && !['type', ...used].includes(option))
      .map(([option]) => option);
    if (ignored.length) warn('IGNORED_OPTIONS', `Ignoring ${ignored.join(', ')}: ${reason}.`);
  };
  const waits = Object.keys(timeouts);

  if (type === 'local') {
    useOnly([], "ranks run on this machine unless type is 'ray'");
    return localLauncher;
  }
  if (url !== undefined) {
    useOnly(['url', 'token', ...waits], 'url names a cluster that is already running');
    return urlLauncher(new RayClient(url, timeouts.timeoutMs, findToken(token)), timeouts);
  }
  if (provider !== undefined) {
    useOnly([...Object.keys(MACHINE_RULES), 'output', ...waits], 'SSH guards this cluster');
    return providerLauncher(new Machines(writeConfig(options), output), timeouts);
  }
  if (name !== undefined) {
    useOnly(['name', ...waits], 'without a provider, name is that of a cluster that is already up');
    return keptLauncher(name, timeouts);
  }
  const choices = 'the url of a running one, a provider, or the name of one from dogear cluster up';
  throw new DogearError('INVALID_ARGUMENT', `A Ray cluster needs ${choices}; found none.`);
}
