import util from 'node:util';

/** The deprecated functions of `node:util` that tfjs-node 4.22 calls. Node 23 began to remove them. */
const DEPRECATED = {
  isArray: Array.isArray,
  isNullOrUndefined: (value: unknown): boolean => value === null || value === undefined,
};

/** Puts those functions back if Node lacks them, and only in a thread that has loaded the binding. */
export function restoreNodeUtil(engine: object): void {
  if (!(engine as { registryFactory?: Record<string, unknown> }).registryFactory?.tensorflow)
    return;
  for (const [name, value] of Object.entries(DEPRECATED)) {
    if (!(name in util)) Object.assign(util, { [name]: value });
  }
}
