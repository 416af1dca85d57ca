import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { DogearError, quoteWhole } from '../../errors.js';

/** Looks where Ray's own commands do. The file in the home folder counts only in token mode. */
export function findToken(given: string | undefined): string | undefined {
  const { RAY_AUTH_MODE, RAY_AUTH_TOKEN, RAY_AUTH_TOKEN_PATH } = process.env;
  const file =
    RAY_AUTH_TOKEN_PATH || (RAY_AUTH_MODE === 'token' && join(homedir(), '.ray', 'auth_token'));
  const token = (given || RAY_AUTH_TOKEN || (file ? readToken(file) : undefined))?.trim();
  if (token === undefined || /^[!-~]+$/.test(token)) return token;
  const problem = "Expected Ray's token to be one word of ASCII; found something else.";
  throw new DogearError('INVALID_ARGUMENT', `${problem} Copy it again from the cluster.`);
}

function readToken(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (cause) {
    const problem = `Could not read Ray's token from ${quoteWhole(file)}.`;
    const advice = 'Put it there, or in RAY_AUTH_TOKEN.';
    throw new DogearError('INVALID_ARGUMENT', `${problem} ${advice}`, { cause });
  }
}
