import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { toModuleUrl } from '../../data/dataset.js';
import { isWorker } from './identity.js';

/**
 * Has a worker run TypeScript as its program does. Node's own type stripping needs nothing. tsx
 * hooks only into a main thread, and a test runner's compiler reaches no worker at all.
 */
export async function allowTypeScript(url: string): Promise<void> {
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
