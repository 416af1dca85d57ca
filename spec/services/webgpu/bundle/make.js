/**
 * Puts the WebGPU suite and the tensor benchmark into one file, beside Dawn's binary, for a machine
 * that has Node and a GPU but no network. It takes a folder, and optionally a platform.
 */
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const own =
  process.platform === 'darwin' ? 'darwin-universal' : `${process.platform}-${process.arch}`;
const [folder, platform = own] = process.argv.slice(2);
if (!folder) throw new Error('Name the folder to write to.');
const inProject = (path) => fileURLToPath(new URL(`../../../../${path}`, import.meta.url));

const contents = `
  if (process.argv[2] === 'test') {
    await import('./spec/seed.ts');
    await import('./spec/services/webgpu/all.spec.ts');
    await (await import('vitest')).runTests();
  } else if (process.argv[2] === 'bench') {
    process.argv.splice(2, 1, '--backend', 'webgpu');
    await import('./dist/bench/tensors/main.js');
  } else {
    console.error('Usage: node dogear-webgpu.mjs test | bench [--help]');
    process.exitCode = 2;
  }
`;
await build({
  stdin: { contents, resolveDir: inProject('') },
  outfile: join(folder, 'dogear-webgpu.mjs'),
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  alias: { vitest: inProject('spec/services/webgpu/bundle/runner.js') },
  external: ['@aws-sdk/*'],
  // The package says that its files have no side effects, but specs do.
  ignoreAnnotations: true,
  banner: {
    js: "globalThis.require = process.getBuiltinModule('module').createRequire(import.meta.url);",
  },
  logLevel: 'error',
});
cpSync(inProject(`node_modules/webgpu/dist/${platform}`), join(folder, 'dist', platform), {
  recursive: true,
});
