import { randomBytes } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import {
  AbortMultipartUploadCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { onTestFinished } from 'vitest';
import { openStorage } from '../../lib/storage/index.js';
import { Bucket } from '../../lib/storage/s3/bucket.js';
import { PART_BYTES } from '../../lib/storage/s3/upload.js';
import { catchWarnings } from '../checkpoint/stores.js';
import { bytes, contents, describeStorage, failure, text } from '../storage/storage-suite.js';
import { type Minio, startMinio } from './minio.js';
import { type Call, startProxy } from './s3-proxy.js';

let minio: Minio;
let bucket: string;
beforeAll(async () => void (minio = await startMinio()), 60_000);
beforeEach(async () => void (bucket = await minio.createBucket()));
afterEach(() => void vi.unstubAllEnvs());
afterAll(() => minio?.stop());

const LARGE = randomBytes(PART_BYTES + 1000);
const same = (a: Uint8Array | undefined, b: Uint8Array) => Buffer.from(a ?? []).equals(b);
const putRaw = (Key: string, Body = Key) =>
  minio.client.send(new PutObjectCommand({ Bucket: bucket, Key, Body: bytes(Body) }));

async function leftInBucket() {
  const { Contents = [] } = await minio.client.send(new ListObjectsV2Command({ Bucket: bucket }));
  const { Uploads = [] } = await minio.client.send(
    new ListMultipartUploadsCommand({ Bucket: bucket }),
  );
  return [...Contents.map(({ Key }) => Key), ...Uploads.map(({ Key }) => `upload of ${Key}`)];
}

/** MinIO lists the uploads of all its buckets together. */
async function abortUploads() {
  const { Uploads = [] } = await minio.client.send(
    new ListMultipartUploadsCommand({ Bucket: bucket }),
  );
  for (const { Key, UploadId } of Uploads) {
    await minio.client.send(new AbortMultipartUploadCommand({ Bucket: bucket, Key, UploadId }));
  }
}

/** A storage whose calls meet `fault` if they match, the first so many times. */
async function behindProxy(matches: RegExp, fault: (call: Call) => unknown, times = 1, s3 = {}) {
  let met = 0;
  const { endpoint, lines } = await startProxy(minio.endpoint, (call) =>
    matches.test(call.line) && met++ < times ? fault(call) : call.pass(),
  );
  const storage = await openStorage(`s3://${bucket}/run`, { s3: { endpoint, ...s3 } });
  return { storage, lines, met: () => met };
}

describeStorage('S3', () => `s3://${bucket}/a run/100%?/`);

describe('S3 storage on a sound endpoint', () => {
  it('keeps to its prefix, and lists past one page', async () => {
    const keys = Array.from({ length: 1003 }, (_, index) => `k/${index}`).sort();
    const others = ['run2/k/0', 'other'];
    await pMap([...others, ...keys.map((key) => `run/${key}`)], (key) => putRaw(key), {
      concurrency: 8,
    });
    const storage = await openStorage(`s3://${bucket}/run`);
    expect(await storage.list('')).toEqual(keys);
    await storage.deletePrefix('');
    expect(await (await openStorage(`s3://${bucket}`)).list('')).toEqual(others.sort());
  });

  it('only reads while it is opened and read', async () => {
    const { storage, lines } = await behindProxy(/^$/, () => {});
    expect(lines).toEqual([]);
    await Promise.all([storage.get('a'), storage.get('a', { start: 0, end: 0 }), storage.list('')]);
    expect(lines.map((line) => line.split(' ')[0])).toEqual(['GET', 'GET', 'GET']);
  });

  it.each(['WHEN_SUPPORTED', 'WHEN_REQUIRED'])(
    'sends a large value in parts, with checksums %s',
    async (when) => {
      vi.stubEnv('AWS_REQUEST_CHECKSUM_CALCULATION', when);
      const { storage, met } = await behindProxy(/\/a\?.*partNumber/, (call) => call.pass());
      expect(await storage.putIfAbsent('a', LARGE)).toBe(true);
      expect(met()).toBe(2);
      expect(await storage.putIfAbsent('a', LARGE.subarray(1))).toBe(false);
      expect(same(await storage.get('a'), LARGE)).toBe(true);
      await storage.put('a', LARGE.subarray(1));
      expect(same(await storage.get('a'), LARGE.subarray(1))).toBe(true);
      expect(await leftInBucket()).toEqual(['run/a']);
    },
  );
});

describe.each([
  ['small', bytes('mine'), /^PUT .*\/a\?/],
  ['multipart', LARGE, /^POST .*\/a\?.*uploadId/],
])('A %s write to S3', (_, value, lastCall) => {
  it.each([1, 3])(
    'knows that it won when its reply is lost, with %i attempts a call',
    async (maxAttempts) => {
      const { storage, met } = await behindProxy(lastCall, (call) => call.loseReply(), 1, {
        maxAttempts,
      });
      expect(await storage.putIfAbsent('a', value)).toBe(true);
      expect(met()).toBeGreaterThan(0);
      expect(same(await storage.get('a'), value)).toBe(true);
    },
  );

  it('knows that it lost to the same bytes when its reply is lost', async () => {
    await (await openStorage(`s3://${bucket}/run`)).put('a', value);
    const { storage } = await behindProxy(lastCall, (call) => call.loseReply());
    expect(await storage.putIfAbsent('a', value)).toBe(false);
    expect(await leftInBucket()).toEqual(['run/a']);
  });

  it.each([
    [409, 'ConditionalRequestConflict'],
    [412, 'PreconditionFailed'],
  ])('starts again after a %i if the key is free', async (status, code) => {
    const { storage, met } = await behindProxy(lastCall, (call) => call.fail(status, code));
    expect(await storage.putIfAbsent('a', value)).toBe(true);
    expect(met()).toBe(2);
    expect(await leftInBucket()).toEqual(['run/a']);
  });

  it('is refused before it overwrites, where the condition is ignored', async () => {
    await putRaw('run/a', 'theirs');
    const trial = new RegExp(lastCall.source.replace('\\/a', 'tmp'));
    const ignore = (call: Call) => call.pass(() => Buffer.from('<Result></Result>'), 200);
    const { storage } = await behindProxy(trial, ignore, Infinity);
    for (let attempt = 0; attempt < 2; attempt++) {
      await expect(storage.putIfAbsent('a', value)).rejects.toMatchObject(
        failure('STORAGE_UNSUPPORTED', /ignores conditional writes/),
      );
    }
    expect(await contents(storage)).toEqual({ a: 'theirs' });
    await abortUploads();
  });

  it.each([
    [507, 'XMinioStorageFull', 'STORAGE_FULL'],
    [403, 'AccessDenied', 'STORAGE_DENIED'],
    [501, 'NotImplemented', 'STORAGE_UNSUPPORTED'],
  ])('names a %i, and leaves the old value and no parts', async (status, name, code) => {
    await putRaw('run/a', 'old');
    const { storage } = await behindProxy(lastCall, (call) => call.fail(status, name), Infinity);
    await expect(storage.put('a', value)).rejects.toMatchObject(failure(code, name));
    expect(await contents(storage)).toEqual({ a: 'old' });
    expect(await leftInBucket()).toEqual(['run/a']);
  });
});

describe('S3 storage in trouble', () => {
  it.each(['hang up', 'stall'] as const)('reads again when replies %s halfway', async (then) => {
    await putRaw('run/a', 'whole');
    const s3 = { requestHandler: { socketTimeout: 300 } };
    for (const call of [/^GET .*\/a\?/, /list-type/]) {
      const { storage, met } = await behindProxy(call, (call) => call.halve(then), 1, s3);
      expect(await contents(storage)).toEqual({ a: 'whole' });
      expect(met()).toBeGreaterThan(1);
    }
  });

  /** Each call that fails takes 10 s by the clock, for as long as `seconds` last. */
  function behindOutage(seconds: number, fault: (call: Call) => unknown) {
    vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const fail = (call: Call) => (vi.setSystemTime(Date.now() + 10_000), fault(call));
    return behindProxy(/./, fail, seconds / 10, { maxAttempts: 1 });
  }

  it('rides out a minute of errors, and says that it is waiting', async () => {
    const warnings = catchWarnings();
    await putRaw('run/a', 'there');
    const { storage } = await behindOutage(60, (call) => call.fail(503, 'SlowDown'));
    expect(text(await storage.get('a'))).toBe('there');
    expect(warnings).toEqual([expect.stringMatching(/^STORAGE_RETRYING: .*SlowDown/)]);
  });

  it('gives up on a dead endpoint', async () => {
    catchWarnings();
    const { storage } = await behindOutage(Infinity, (call) => call.reply.destroy());
    await expect(storage.get('a')).rejects.toMatchObject(failure('STORAGE_FAILED', /ECONNRESET/));
  });

  it('keeps few requests in flight, however many calls wait', async () => {
    await putRaw('run/a', 'there');
    let [inFlight, most] = [0, 0];
    const slowly = async (call: Call) => {
      most = Math.max(most, ++inFlight);
      await setTimeout(100);
      inFlight--;
      await call.pass();
    };
    const { storage, lines } = await behindProxy(/./, slowly, Infinity);
    const values = await Promise.all(Array.from({ length: 200 }, () => storage.get('a')));
    expect(new Set(values.map(text))).toEqual(new Set(['there']));
    expect(lines).toHaveLength(200);
    expect(most).toBeLessThanOrEqual(32);
  });

  it.each([
    [501, 'NotImplemented', "Header 'x-amz-checksum-crc32' not implemented", 'STORAGE_UNSUPPORTED'],
    [400, 'InvalidArgument', 'Unsupported header x-amz-checksum-crc32', 'STORAGE_UNSUPPORTED'],
    [400, 'XAmzContentSHA256Mismatch', '', 'STORAGE_UNSUPPORTED'],
    [403, 'SignatureDoesNotMatch', '', 'STORAGE_DENIED'],
  ])('says how to turn off the checksum that draws a %i %s', async (status, name, words, code) => {
    const refuse = (call: Call) =>
      call.incoming.headers['x-amz-checksum-crc32'] ? call.fail(status, name, words) : call.pass();
    const write = async () =>
      (await behindProxy(/./, refuse, Infinity)).storage.put('a', bytes('1'));
    await expect(write()).rejects.toMatchObject(failure(code, /CALCULATION=WHEN_REQUIRED/));
    vi.stubEnv('AWS_REQUEST_CHECKSUM_CALCULATION', 'WHEN_REQUIRED');
    await write();
  });

  it('says that an object is archived', async () => {
    const { storage } = await behindProxy(/./, (call) => call.fail(403, 'InvalidObjectState'));
    await expect(storage.get('a')).rejects.toMatchObject(failure('STORAGE_DENIED', /archived/));
  });

  it('asks a directory bucket for whole folders only', async () => {
    const name = 'runs--usw2-az1--x-s3';
    const { endpoint } = await startProxy(minio.endpoint, (call) => {
      if (call.incoming.method === 'HEAD') return call.fail(404, 'NotFound');
      const prefix = new URL(call.incoming.url, endpoint).searchParams.get('prefix');
      if (prefix !== 'd/') return call.fail(400, 'InvalidRequest');
      const keys = ['d/b2', 'd/a', 'd/b1'].map((key) => `<Contents><Key>${key}</Key></Contents>`);
      call.reply.end(`<ListBucketResult>${keys.join('')}</ListBucketResult>`);
    });
    const objects = await Bucket.open(name, { endpoint, disableS3ExpressSessionAuth: true });
    expect((await objects.list('d/b')).map(({ key }) => key)).toEqual(['d/b1', 'd/b2']);
    expect(await objects.stat('d/c')).toBeUndefined();
  });

  it('refuses a whole object in place of a range, and a listing without its next page', async () => {
    await putRaw('run/a');
    const whole = await behindProxy(/./, (call) => call.reply.end('whole'));
    const range = whole.storage.get('a', { start: 1, end: 9 });
    await expect(range).rejects.toMatchObject(failure('STORAGE_UNSUPPORTED', /range/));
    const truncate = (body: Buffer) => Buffer.from(String(body).replace('ated>false', 'ated>true'));
    const { storage } = await behindProxy(/./, (call) => call.pass(truncate));
    await expect(storage.list('')).rejects.toMatchObject(failure('STORAGE_UNSUPPORTED', /page/));
  });

  it('never takes a missing bucket for an empty one', async () => {
    const storage = await openStorage('s3://no-such-bucket/run');
    const calls = [
      () => storage.get('a'),
      () => storage.get('a', { start: 0, end: 0 }),
      () => storage.list(''),
      () => storage.put('a', bytes('')),
      () => storage.putIfAbsent('a', bytes('')),
      () => storage.delete('a'),
      async () => (await Bucket.open('no-such-bucket')).stat('a'),
    ];
    for (const call of calls) {
      await expect(call()).rejects.toMatchObject(failure('STORAGE_NOT_FOUND', /no-such-bucket/));
    }
  });

  it('says that the region is missing', async () => {
    vi.stubEnv('AWS_REGION', undefined);
    const storage = await openStorage(`s3://${bucket}`);
    await expect(storage.list('')).rejects.toMatchObject(failure('INVALID_ARGUMENT', /AWS_REGION/));
  });

  it('shows no credentials, even when the endpoint repeats them', async () => {
    const credentials = {
      accessKeyId: 'hush-id',
      secretAccessKey: 'hush',
      sessionToken: 'hush-token',
    };
    const echo = (call: Call) => call.fail(403, 'AccessDenied', call.incoming.rawHeaders.join());
    for (const times of [0, Infinity]) {
      const { storage } = await behindProxy(/./, echo, times, { credentials });
      const error = await storage.putIfAbsent('a', bytes('')).catch((error) => error);
      expect(error).toMatchObject(failure('STORAGE_DENIED'));
      expect(inspect([error, storage], { depth: Infinity, showHidden: true })).not.toContain(
        'hush',
      );
    }
  });
});

describe('A bucket', () => {
  it('lists, measures and reads keys that no storage would take', async () => {
    const keys = ['d/a\\b', 'd/bell\x07', 'd/line\nbreak', 'd/x +%20&y'];
    for (const key of keys) await putRaw(key);
    await putRaw('d/folder/', '');
    const objects = await Bucket.open(bucket);
    const listed = await objects.list('d/');
    expect(listed).toMatchObject(keys.map((key) => ({ key, size: key.length })));
    for (const object of listed) {
      expect(await objects.stat(object.key)).toEqual(object);
      const read = await objects.read(object.key, { start: 2, end: 99 }, { etag: object.etag });
      expect(text(read)).toBe(object.key.slice(2));
    }
    expect(await objects.stat('d')).toBeUndefined();
  });

  it('refuses an object that has changed, and stops at a signal', async () => {
    const { ETag: etag } = await putRaw('a', 'old');
    await putRaw('a', 'new');
    const objects = await Bucket.open(bucket);
    await expect(objects.read('a', undefined, { etag })).rejects.toMatchObject(
      failure('WRONG_DATA'),
    );
    await expect(objects.list('', AbortSignal.abort('enough'))).rejects.toBe('enough');
  });
});
