/** A real PostgreSQL server on loopback, for the benchmark and the specs. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pRetry from 'p-retry';
import pg from 'pg';
import { findFreePort } from '../../lib/cluster/provider/tunnel.js';

const INSTALLED = '.ci/postgres/prefix';
/** PostgreSQL refuses to run as root, so there it runs as `nobody`. */
const USER = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

export interface Server {
  /** Makes an empty database, and gives its URL. */
  createDatabase(): Promise<string>;
  /** Ends it as a crash does, and starts it again. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

export async function startPostgres(): Promise<Server> {
  if (!existsSync(INSTALLED)) throw new Error('PostgreSQL is not installed. Run: npm run services');
  const folder = mkdtempSync(join(tmpdir(), 'dogear-postgres-'));
  chmodSync(folder, 0o777);
  const prefix = USER ? join(folder, 'prefix') : realpathSync(INSTALLED);
  // That user may not be allowed into the checkout.
  if (USER) execFileSync('cp', ['-a', realpathSync(INSTALLED), prefix]);
  const [data, port] = [join(folder, 'data'), await findFreePort()];
  const options = { ...USER, cwd: folder, env: {} };
  const setUp = ['--username=dogear', '--auth=trust', '--encoding=UTF8', '--no-sync', data];
  execFileSync(join(prefix, 'bin/initdb'), setUp, options);

  const urlOf = (database: string): string => `postgres://dogear@127.0.0.1:${port}/${database}`;
  async function ask(statement: string): Promise<void> {
    const client = new pg.Client(urlOf('postgres'));
    await client.connect();
    await client.query(statement).finally(() => client.end());
  }
  async function start(): Promise<() => Promise<unknown>> {
    const flags = ['-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', ''];
    const server = spawn(join(prefix, 'bin/postgres'), flags, { ...options, stdio: 'ignore' });
    const exited = once(server, 'exit');
    await pRetry(() => ask('SELECT 1'), { retries: 600, factor: 1, minTimeout: 100 });
    return () => (server.kill('SIGQUIT'), exited);
  }

  let crash = await start();
  let databases = 0;
  return {
    async createDatabase() {
      const name = `database_${++databases}`;
      await ask(`CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async restart() {
      await crash();
      crash = await start();
    },
    async stop() {
      await crash();
      rmSync(folder, { recursive: true });
    },
  };
}
