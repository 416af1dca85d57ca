import { randomUUID } from 'node:crypto';
import type { CompletedPart } from '@aws-sdk/client-s3';
import pMap from 'p-map';
import type { Bucket } from './bucket.js';
import { isTransient, statusOf } from './failure.js';

/** A larger value goes in parts of this size. S3 takes 10,000, of at least 5 MiB. */
export const PART_BYTES = 16 * 2 ** 20;

/** The metadata that tells whose write an object is. Its bytes cannot: two may write the same. */
const WRITE_ID = 'dogear-write';

export interface Upload {
  key: string;
  bytes: Uint8Array;
  ifAbsent: boolean;
  multipart: boolean;
}

/** Returns whether this call wrote the object, even if the reply that said so was lost. */
export function upload(bucket: Bucket, request: Upload): Promise<boolean> {
  const id = randomUUID();
  return bucket.call('write', request.key, async () => {
    try {
      await (request.multipart ? sendParts : sendWhole)(bucket, request, id);
      return true;
    } catch (error) {
      if (!isTransient(error)) throw error;
      // Even a 412 may be the answer to the SDK's repeat of a write of ours that was made.
      const metadata = await metadataOf(bucket, request.key);
      if (metadata?.[WRITE_ID] === id) return true;
      if (metadata && request.ifAbsent) return false;
      throw error;
    }
  });
}

async function sendWhole({ client, name }: Bucket, request: Upload, id: string): Promise<void> {
  await client.putObject({
    Bucket: name,
    Key: request.key,
    Body: request.bytes,
    Metadata: { [WRITE_ID]: id },
    IfNoneMatch: request.ifAbsent ? '*' : undefined,
  });
}

async function sendParts({ client, name }: Bucket, request: Upload, id: string): Promise<void> {
  const { key, bytes, ifAbsent } = request;
  // An upload must announce the checksums that the SDK is set to add to its parts.
  const checksums = (await client.config.requestChecksumCalculation()) === 'WHEN_SUPPORTED';
  const { UploadId } = await client.createMultipartUpload({
    Bucket: name,
    Key: key,
    Metadata: { [WRITE_ID]: id },
    ChecksumAlgorithm: checksums ? 'CRC32' : undefined,
  });
  const target = { Bucket: name, Key: key, UploadId };
  const size = Math.max(PART_BYTES, Math.ceil(bytes.length / 10_000));
  const numbers = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) => index + 1);

  async function sendPart(PartNumber: number): Promise<CompletedPart> {
    const Body = bytes.subarray((PartNumber - 1) * size, PartNumber * size);
    const { ETag, ChecksumCRC32 } = await client.uploadPart({ ...target, PartNumber, Body });
    return { PartNumber, ETag, ChecksumCRC32: checksums ? ChecksumCRC32 : undefined };
  }

  try {
    await client.completeMultipartUpload({
      ...target,
      MultipartUpload: { Parts: await pMap(numbers, sendPart, { concurrency: 4 }) },
      IfNoneMatch: ifAbsent ? '*' : undefined,
    });
  } catch (error) {
    // Parts are billed until their upload is aborted. The first failure is the one to report.
    await client.abortMultipartUpload(target).catch(() => undefined);
    throw error;
  }
}

async function metadataOf(
  bucket: Bucket,
  key: string,
): Promise<Record<string, string> | undefined> {
  try {
    return (await bucket.client.headObject({ Bucket: bucket.name, Key: key })).Metadata ?? {};
  } catch (error) {
    if (statusOf(error) === 404) return undefined;
    throw error;
  }
}
