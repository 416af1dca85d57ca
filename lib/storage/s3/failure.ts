import { DogearError, type ErrorCode, quote, quoteWhole, warn } from '../../errors.js';
import { rideOut } from '../retry.js';

type Explanation = [code: ErrorCode, advice: string];

const DENIED: Explanation = [
  'STORAGE_DENIED',
  'access is denied. Check the credentials, and that they may get, put, delete and list there',
];
const FULL: Explanation = ['STORAGE_FULL', 'the bucket or its disk is full. Free some space'];
const BAD_KEY: Explanation = [
  'INVALID_KEY',
  'the endpoint takes no such key. Use a shorter, plainer one',
];

const CHECKSUM_ADVICE = 'Set AWS_REQUEST_CHECKSUM_CALCULATION=WHEN_REQUIRED';
const NO_CHECKSUMS: Explanation = [
  'STORAGE_UNSUPPORTED',
  `the endpoint refuses the checksum that the AWS SDK adds to a write. ${CHECKSUM_ADVICE}`,
];
/** Some endpoints leave the checksum's headers out of the signature that they expect. */
const BAD_SIGNATURE: Explanation = [
  'STORAGE_DENIED',
  'either the endpoint refuses the checksum that the AWS SDK adds to a write, or the secret key is ' +
    `wrong. If reading works: ${CHECKSUM_ADVICE}`,
];

/** The failures that another attempt would not cure, by their name or else their HTTP status. */
const EXPLANATIONS = new Map<string | number | undefined, Explanation>([
  [
    'NoSuchBucket',
    ['STORAGE_NOT_FOUND', 'the bucket does not exist. Check its name, or create it'],
  ],
  ['InvalidBucketName', ['STORAGE_NOT_FOUND', 'no bucket can have that name. Check it']],
  [
    'CredentialsProviderError',
    ['STORAGE_DENIED', 'no credentials were found. Set AWS_PROFILE, or the keys'],
  ],
  ['Region is missing', ['INVALID_ARGUMENT', 'no region is configured. Set AWS_REGION']],
  [
    'InvalidObjectState',
    [
      'STORAGE_DENIED',
      'the object is archived. Restore it, and keep lifecycle rules off what is in use',
    ],
  ],
  ['RequestTimeTooSkewed', ['STORAGE_DENIED', "this machine's clock is wrong. Set it"]],
  ['XAmzContentSHA256Mismatch', NO_CHECKSUMS],
  ['ExpiredToken', DENIED],
  ['InvalidToken', DENIED],
  ['KeyTooLongError', BAD_KEY],
  ['XMinioInvalidObjectName', BAD_KEY],
  ['QuotaExceeded', FULL],
  ['XMinioAdminBucketQuotaExceeded', FULL],
  [401, DENIED],
  [403, DENIED],
  [
    501,
    [
      'STORAGE_UNSUPPORTED',
      'the endpoint lacks a feature, such as conditional writes. Use another',
    ],
  ],
  [507, FULL],
]);

export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
}

/** Whether a call that failed so may succeed when it is made again. */
export function isTransient(error: unknown): boolean {
  if (error instanceof DogearError || explain(error as Error)) return false;
  // An upload is gone after a conflict, or after the reply to its last call was lost.
  if (['NoSuchUpload', 'RequestTimeout'].includes((error as Error).name)) return true;
  const status = statusOf(error) ?? 0;
  return status < 300 || status >= 500 || [408, 409, 412, 429].includes(status);
}

/** An outage meets many calls at once, and one warning serves for all. */
let warnedAt = -Infinity;

/**
 * Repeats `work` while it fails for a passing reason. The SDK retries single calls, but not a
 * body that breaks off, nor a write that met a conflict.
 */
export async function persevere<T>(
  verb: string,
  url: string,
  work: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const onLongWait = (error: Error): void => {
    if (Date.now() - warnedAt < 60_000) return;
    warnedAt = Date.now();
    warn('STORAGE_RETRYING', `${s3Failure(verb, url, error).message} It is tried for a minute.`);
  };
  try {
    return await rideOut(work, isTransient, signal, onLongWait);
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof DogearError ? error : s3Failure(verb, url, error as Error);
  }
}

/** The SDK's error can hold the access key and the session token, so only its name goes on. */
function s3Failure(verb: string, url: string, error: NodeJS.ErrnoException): DogearError {
  const isSignedWrite = verb === 'write' && error.name === 'SignatureDoesNotMatch';
  const [code, advice] = (isSignedWrite ? BAD_SIGNATURE : explain(error)) ?? [
    'STORAGE_FAILED',
    'the request failed. Check the network, the endpoint and the region',
  ];
  const status = statusOf(error);
  const found = quote(String(error.code ?? error.name)) + (status ? `, HTTP ${status}` : '');
  return new DogearError(code, `Could not ${verb} ${quoteWhole(url)} (${found}): ${advice}.`);
}

function explain(error: Error): Explanation | undefined {
  // The SDK tells a missing region by its message alone.
  const name = error.name === 'Error' ? error.message : error.name;
  const isRefusal = [400, 501].includes(statusOf(error) ?? 0) && name !== 'BadDigest';
  if (isRefusal && /x-amz-(sdk-)?checksum|x-amz-trailer/i.test(error.message)) return NO_CHECKSUMS;
  return EXPLANATIONS.get(name) ?? EXPLANATIONS.get(statusOf(error));
}
