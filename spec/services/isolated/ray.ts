import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { homedir, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import pRetry from 'p-retry';
import { vi } from 'vitest';

export const BIN = fileURLToPath(new URL('../../../.ci/ray/prefix/bin', import.meta.url));
export const DASHBOARD = 'http://127.0.0.1:8265';
export const MOTO = 'http://127.0.0.1:5000';

function refuseUnlessIsolated(): void {
  const isOurs = readFileSync('/proc/1/cmdline', 'utf8').includes('ip link set lo up');
  if (!isOurs || Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('These specs run only in the namespaces that ../ray.spec.ts makes.');
  }
  if (!existsSync(join(BIN, 'ray'))) throw new Error('Ray is not installed. Run: npm run services');
}

/** The whole environment for Ray's programs, in which each of their outside contacts is off. */
export async function makeEnvironment() {
  refuseUnlessIsolated();
  const home = homedir(); // ../ray.spec.ts makes it for this run, and removes it.
  // With this file, the dashboard does not ask metadata services which cloud it is in.
  writeFileSync(join(home, 'ray_bootstrap_config.yaml'), '{}');
  // One usage report is sent even when they are off.
  const reports = createServer((_, response) => response.end())
    .listen(0, '127.0.0.1')
    .unref();
  await once(reports, 'listening');
  return {
    PATH: `${BIN}:${process.env.PATH}`,
    HOME: home,
    TMPDIR: home,
    RAY_TMPDIR: home,
    RAY_USAGE_STATS_ENABLED: '0',
    RAY_USAGE_STATS_REPORT_URL: `http://127.0.0.1:${(reports.address() as AddressInfo).port}`,
    // Or Ray finds its own address by way of a public one.
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER: '0',
    RAY_DASHBOARD_STARTUP_TIMEOUT_S: '180',
    RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT: '180',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL: MOTO,
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
  };
}

/** Starts a server, waits until `isReady`, and returns the function that ends it by its id. */
export async function startServer(
  [program, ...args]: string[],
  env,
  isReady: () => Promise<unknown>,
) {
  refuseUnlessIsolated();
  const server = spawn(join(BIN, program), args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  let printed = '';
  for (const stream of [server.stdout, server.stderr])
    stream.on('data', (more) => (printed += more));
  const exited = once(server, 'exit');
  await vi.waitUntil(
    () => {
      if (server.exitCode !== null) throw new Error(`${program} has ended: ${printed}`);
      return isReady().catch(() => false);
    },
    { timeout: 200_000, interval: 250 },
  );
  return () => (server.kill(), exited);
}

export function askRay(path: string, token?: string, method = 'GET') {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  return new Promise((resolve, reject) => {
    request(`${DASHBOARD}/api/${path}`, { method, headers }, resolve).on('error', reject).end();
  })
    .then(text)
    .then(JSON.parse);
}

/** One node, which claims 3 CPUs and 2 GPUs. Naming its TPUs keeps it from asking after them. */
export function startRay(env, token?: string) {
  const command =
    'ray start --head --block --object-store-memory=200000000 --num-cpus=3 --num-gpus=2';
  const auth = token && { RAY_AUTH_MODE: 'token', RAY_AUTH_TOKEN: token };
  const args = [...command.split(' '), '--resources={"TPU":0}'];
  async function isReady() {
    const { data } = await askRay('cluster_status', token);
    return Object.keys(data.clusterStatus.autoscalerReport.activeNodes).length > 0;
  }
  // Ray gives its node 30 s to start, which cannot be raised and which a loaded machine may exceed.
  return pRetry(() => startServer(args, { ...env, ...auth }, isReady), {
    retries: 2,
    onFailedAttempt: ({ error }) => console.warn(error.message),
  });
}
