import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { isDataset, toModuleUrl, type DatasetFunction } from '../../data/dataset.js';
import { describe, DogearError, quoteWhole } from '../../errors.js';
import type { Setup } from '../messages.js';
import { isWorker } from './identity.js';

/** Imports a dataset's module, and finds the function among its exports. */
export async function importDataset(
  module: Setup['module'],
): Promise<DatasetFunction<unknown, unknown>> {
  const { url, ordinal } = module as NonNullable<Setup['module']>;
  const exports = await importModule(url);
  // A CommonJS module's exports are one level down.
  const inner = exports.default as Record<string, unknown> | undefined;
  if (ordinal === undefined) {
    const found = inner?.default ?? inner;
    if (isDataset(found)) return found.create;
    if (typeof found === 'function') return found as DatasetFunction<unknown, unknown>;
    refuse(url, `must export a dataset or its function by default; found ${describe(found)}.`);
  }
  const own = [...Object.values(exports), ...Object.values(inner ?? {})]
    .filter(isDataset)
    .filter((dataset) => dataset.url !== undefined && isSameModule(dataset.url, url));
  const isOrdered = own.every((dataset) => dataset.ordinal !== null);
  const found = own.find((dataset) => dataset.ordinal === ordinal);
  if (found && isOrdered) return found.create;
  const problem = isOrdered
    ? 'does not export the dataset that the loader was given.'
    : 'awaits between its datasets, so a worker cannot be sure which is which.';
  const advice =
    'Call defineDataset at its top level, after any await, export the result, and vary it by `args`.';
  refuse(url, `${problem} ${advice}`);
}

async function importModule(url: string): Promise<Record<string, unknown>> {
  await allowTypeScript(url);
  try {
    return await import(url);
  } catch (cause) {
    const { code, url: missing } = (cause ?? {}) as { code?: string; url?: string };
    if (code === 'ERR_UNKNOWN_FILE_EXTENSION') {
      const advice = 'For TypeScript, install tsx or use Node 22.18 or later.';
      refuse(url, `is, or imports, a file that Node cannot run. ${advice}`, cause);
    }
    if (code === 'ERR_MODULE_NOT_FOUND' && missing === url) refuse(url, 'does not exist.', cause);
    throw cause;
  }
}

/** Test runners and watchers add a query to a module's URL. */
function isSameModule(a: string, b: string): boolean {
  return new URL(a).pathname === new URL(b).pathname;
}

function refuse(url: string, problem: string, cause?: unknown): never {
  const message = `The dataset's module ${quoteWhole(url)} ${problem}`;
  throw new DogearError('INVALID_DATASET', message, cause === undefined ? {} : { cause });
}

/**
 * Has a worker run TypeScript as its program does. Node's own type stripping needs nothing. tsx
 * hooks only into a main thread, and a test runner's compiler reaches no worker at all.
 */
async function allowTypeScript(url: string): Promise<void> {
  if (!isWorker() || !url.startsWith('file:')) return;
  const flags = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? '').split(' ')];
  const hook = flags
    .map((flag) => flag.replace(/^--[\w-]+=/, ''))
    .findLast((value) => /(^|[\\/])tsx($|[\\/](esm$|dist[\\/]))/.test(value));
  const needsCompiler =
    /\.[cm]?tsx?$/.test(new URL(url).pathname) && !Reflect.get(process.features, 'typescript');
  if (hook === undefined ? !needsCompiler : isMainThread) return;

  const require = createRequire(toModuleUrl(hook) ?? url);
  let manifest: string;
  try {
    manifest = require.resolve('tsx/package.json');
  } catch {
    return; // Another loader may be at work. If not, the import says what to install.
  }
  require('tsx/cjs/api').register();
  // `require` would give the CommonJS build of this API, whose register() cannot find its hooks.
  const api = new URL(
    require(manifest).exports['./esm/api'].import.default,
    pathToFileURL(manifest),
  );
  (await import(api.href)).register();
}
