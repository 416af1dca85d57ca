import util from 'node:util';

/** All that the ops of tfjs-node 4.22 call of what Node 23 took out of `node:util`. */
const REMOVED = {
  isArray: Array.isArray,
  isNullOrUndefined: (value: unknown): boolean => value === null || value === undefined,
};

/** Puts those functions back if Node lacks them, and only in a thread that has loaded the binding. */
export function restoreNodeUtil(engine: object): void {
  if (!(engine as { registryFactory?: Record<string, unknown> }).registryFactory?.tensorflow)
    return;
  for (const [name, value] of Object.entries(REMOVED)) {
    if (!(name in util)) Object.assign(util, { [name]: value });
  }
}
