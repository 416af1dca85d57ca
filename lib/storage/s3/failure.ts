import pRetry from 'p-retry';
import { DogearError, type ErrorCode, quote, quoteWhole } from '../../errors.js';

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
  try {
    const shouldRetry = ({ error }: { error: Error }): boolean => isTransient(error);
    return await pRetry(work, {
      retries: 4,
      minTimeout: 100,
      randomize: true,
      shouldRetry,
      signal,
    });
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof DogearError ? error : s3Failure(verb, url, error as Error);
  }
}

/** The SDK's error can hold the access key and the session token, so only its name goes on. */
function s3Failure(verb: string, url: string, error: NodeJS.ErrnoException): DogearError {
  const [code, advice] = explain(error) ?? [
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
  return EXPLANATIONS.get(name) ?? EXPLANATIONS.get(statusOf(error));
}
