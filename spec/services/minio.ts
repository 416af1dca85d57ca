import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import pRetry from 'p-retry';
import { findFreePort } from '../../lib/cluster/provider/tunnel.js';

const PROGRAM = fileURLToPath(new URL('../../.ci/minio/prefix/bin/minio', import.meta.url));

export interface Minio {
  endpoint: string;
  /** For what a test does behind Dogear's back. */
  client: S3Client;
  /** Makes an empty bucket, and gives its name. */
  createBucket(): Promise<string>;
  stop(): Promise<void>;
}

/**
 * Starts MinIO on loopback. Until `stop()`, `process.env` points the AWS SDK at it and at nothing
 * else, so `s3://` URLs work here and in workers and child processes that start later.
 */
export async function startMinio(): Promise<Minio> {
  if (!existsSync(PROGRAM)) throw new Error('MinIO is not installed. Run: npm run services');
  const folder = await mkdtemp(join(tmpdir(), 'dogear-minio-'));
  const address = `127.0.0.1:${await findFreePort()}`;
  const endpoint = `http://${address}`;
  const [user, password] = [`user-${randomUUID().slice(0, 8)}`, randomUUID()];
  const server = spawn(PROGRAM, ['server', join(folder, 'data'), '--address', address], {
    stdio: 'ignore',
    env: {
      PATH: process.env.PATH,
      HOME: folder,
      MINIO_UPDATE: 'off',
      MINIO_BROWSER: 'off',
      MINIO_ROOT_USER: user,
      MINIO_ROOT_PASSWORD: password,
    },
  });
  const exited = once(server, 'exit');
  const before = replaceAwsVariables({
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: user,
    AWS_SECRET_ACCESS_KEY: password,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: join(folder, 'none'),
    AWS_SHARED_CREDENTIALS_FILE: join(folder, 'none'),
  });
  const client = new S3Client({});

  async function createBucket(): Promise<string> {
    const bucket = `bucket-${randomUUID()}`;
    await client.send(new CreateBucketCommand({ Bucket: bucket }));
    return bucket;
  }

  async function stop(): Promise<void> {
    client.destroy();
    server.kill('SIGKILL');
    await exited;
    replaceAwsVariables(before);
    await rm(folder, { recursive: true, force: true });
  }

  try {
    await pRetry(createBucket, { retries: 200, factor: 1, minTimeout: 100 });
  } catch (error) {
    await stop();
    throw error;
  }
  return { endpoint, client, createBucket, stop };
}

/** Returns the variables that were there. */
function replaceAwsVariables(variables: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const before = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));
  for (const [name] of before) delete process.env[name];
  Object.assign(process.env, variables);
  return Object.fromEntries(before);
}
