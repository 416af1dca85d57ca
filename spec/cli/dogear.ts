import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('../../dist/lib/cli/main.js', import.meta.url));

export const GOLDEN = fileURLToPath(new URL('../checkpoint/golden/version-1', import.meta.url));

/** Runs the command as a user would. */
export const dogear = (...args) =>
  new Promise((resolve) => {
    execFile(process.execPath, [MAIN, ...args], (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });
