import { DogearError } from '../../errors.js';

/** As in the AWS CLI, the key is taken as it is written: `%`, `?` and `#` are ordinary characters. */
export function parseS3Url(url: string): { bucket: string; key: string } {
  const [, bucket, key = ''] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/is.exec(url) ?? [];
  if (bucket) return { bucket, key };
  // What stands in place of the bucket may be a password, so it is not shown.
  throw new DogearError(
    'INVALID_ARGUMENT',
    'Expected s3://bucket/path; found an s3: URL without a plain bucket name. Credentials and ' +
      'the endpoint belong in the AWS configuration, such as AWS_PROFILE and AWS_ENDPOINT_URL.',
  );
}
