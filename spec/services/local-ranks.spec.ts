import { afterAll, beforeAll, describe } from 'vitest';
import { describeJob } from '../cluster/job-suite.js';
import { startMinio, type Minio } from './minio.js';

let minio: Minio;
beforeAll(async () => void (minio = await startMinio()), 60_000);
afterAll(() => minio?.stop());

describe('a job on local ranks, with MinIO', () =>
  describeJob(async () => ({ place: `s3://${await minio.createBucket()}` })));
