import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/** An HTTP server on loopback that lasts for one test. */
export async function serve(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  const close = () => void server.close().closeAllConnections();
  onTestFinished(close);
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}
