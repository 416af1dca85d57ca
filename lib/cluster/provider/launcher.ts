import { warn } from '../../errors.js';
import type { Timeouts } from '../cluster-options.js';
import type { Launcher } from '../launcher.js';
import { pause } from '../pause.js';
import { runOnRay } from '../ray/launcher.js';
import { describeLack, measureRoom, tooSmall } from '../ray/room.js';
import type { Config } from './config.js';
import type { Machines } from './machines.js';
import { readRecord } from './records.js';
import { withTunnel } from './tunnel.js';

const WORKERS_MISSING =
  "find out why workers are missing: the head's role needs iam:PassRole for theirs, and the " +
  'account enough quota. The head logs the cause in /tmp/ray/session_latest/logs/monitor.log';

/** Creates machines, runs ranks on them, and removes them. */
export function providerLauncher(machines: Machines, timeouts: Timeouts): Launcher {
  return {
    ownsMachines: true,
    spawn: (signal) => machines.up(timeouts.timeoutMs, signal),
    run: runOnMachines(machines.config, timeouts),
    destroy: () => machines.down(),
  };
}

/** Runs ranks on the machines that `dogear cluster up` left running, and leaves them so. */
export function keptLauncher(name: string, timeouts: Timeouts): Launcher {
  return { run: runOnMachines(readRecord(name), timeouts) };
}

/** `ray up` is done when the head is, so the workers may be still to come. */
function runOnMachines(config: Config, timeouts: Timeouts): Launcher['run'] {
  return (run, signal) =>
    withTunnel(config, timeouts.timeoutMs, async (client) => {
      const deadline = performance.now() + timeouts.startTimeoutMs;
      for (let tries = 0; ; tries++) {
        const room = await measureRoom(client, run, signal);
        if (room.ranks >= run.ranks) return runOnRay(client, run, timeouts, signal);
        if (room.nodes > config.max_workers) throw tooSmall(room, run, 'more or larger workers');
        if (performance.now() > deadline) throw tooSmall(room, run, WORKERS_MISSING);
        if (tries === 0) {
          const wait = `Workers have ${timeouts.startTimeoutMs} ms to join. If none does,`;
          warn('WAITING_FOR_NODES', `${describeLack(room, run)} ${wait} ${WORKERS_MISSING}.`);
        }
        await pause(2000, signal);
      }
    });
}
