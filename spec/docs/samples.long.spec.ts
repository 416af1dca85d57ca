import { resolve } from 'node:path';
import ts from 'typescript';
import { expect, it } from 'vitest';
import { PAGES, samplesOf } from './pages.js';

function compile(files) {
  const options = {
    noEmit: true,
    allowJs: true,
    checkJs: true,
    strict: false,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ESNext,
    types: ['node'],
    paths: {
      '@tensorflow/tfjs-node-gpu': [resolve('node_modules/@tensorflow/tfjs/dist/index.d.ts')],
    },
  };
  const host = ts.createCompilerHost(options);
  const { readFile, fileExists } = host;
  host.readFile = (path) => files.get(path) ?? readFile(path);
  host.fileExists = (path) => files.has(path) || fileExists(path);
  host.directoryExists = undefined;
  const program = ts.createProgram([...files.keys(), 'spec/docs/given.d.ts'], options, host);
  const complaintsOf = (path) =>
    ts
      .getPreEmitDiagnostics(program, program.getSourceFile(path))
      .map((diagnostic) => ts.formatDiagnostic(diagnostic, host))
      // JavaScript cannot say what type a loaded state has.
      .filter((text) => !text.includes("does not exist on type 'unknown'"));
  return [...files.keys()].map((path) => complaintsOf(path).join(''));
}

it('every sample in the docs compiles against the package, and a misspelt option would not', () => {
  const samples = PAGES.flatMap((page) =>
    samplesOf(page).map(({ name, code }) => [resolve(`${page}.samples`, name), code]),
  );
  const wrong = [resolve('wrong.js'), `await CheckpointStore.open('runs', { kep: 3 });`];
  const [control, ...complaints] = compile(new Map([wrong, ...samples]));
  expect(samples.length).toBeGreaterThan(20);
  expect(complaints.join('')).toBe('');
  expect(control).toContain("'kep' does not exist");
}, 180_000);
