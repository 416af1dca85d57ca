import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { DogearError } from '../../errors.js';
import { pause } from '../pause.js';
import { RayClient } from '../ray/client.js';
import type { Config } from './config.js';
import { runRay } from './ray-command.js';

/** Keeps an SSH tunnel to the head's dashboard for as long as `work` takes, reopening it if it drops. */
export async function withTunnel<Result>(
  config: Config,
  timeoutMs: number,
  work: (client: RayClient) => Promise<Result>,
): Promise<Result> {
  const port = await findFreePort();
  const closing = new AbortController();
  const { signal } = closing;
  const open = (): ReturnType<typeof runRay> =>
    runRay(config, ['dashboard', '--port', `${port}`], { signal });
  let lastReport = '';
  let fatal: unknown;
  const keeping = (async () => {
    for (; !signal.aborted; await pause(1000, signal)) {
      const { report } = await open();
      if (!signal.aborted) lastReport = ` The tunnel's ${report}`;
    }
  })().catch((error) => (fatal = error));
  try {
    // A ray that cannot be started is known by the next turn, and no wait would cure that.
    await pause(1);
    if (fatal) throw fatal;
    return await work(new RayClient(`http://127.0.0.1:${port}`, timeoutMs));
  } catch (error) {
    if (error instanceof DogearError && error.code === 'CLUSTER_UNREACHABLE')
      error.message += lastReport;
    throw error;
  } finally {
    closing.abort();
    await keeping;
  }
}

export async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
