import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { runInThisContext } from 'node:vm';

const compilerOptions = { module: 'commonjs', target: 'es2023', useDefineForClassFields: false };
const CACHE = join(tmpdir(), 'dogear-mutation');
const texts = new Map();
const unmutated = new Map();

/** Keeps its work on disk, since Stryker starts a new process whenever a mutant has spoilt one. */
function transpile(source) {
  const cached = join(CACHE, createHash('sha256').update(source).digest('hex'));
  if (!existsSync(cached)) {
    const ts = createRequire(import.meta.url)('typescript');
    const draft = `${cached}.${process.pid}`;
    mkdirSync(CACHE, { recursive: true });
    writeFileSync(draft, ts.transpileModule(source, { compilerOptions }).outputText);
    renameSync(draft, cached);
  }
  return readFileSync(cached, 'utf8');
}

function textOf(file) {
  if (!texts.has(file)) {
    const text = transpile(readFileSync(file, 'utf8'));
    texts.set(file, text.replaceAll('import.meta.url', JSON.stringify(urlOf(file))));
  }
  return texts.get(file);
}

/** Workers start from the built library, which has no mutants. */
function urlOf(file) {
  return pathToFileURL(relative('.', file).replace(/^lib\/(.*)\.ts$/, 'dist/lib/$1.js'));
}

/** The project's own file that an import means, if it means one. */
function sourceOf(name, parent) {
  if (/^dogear(\/|$)/.test(name)) return resolve('lib', name.split('/')[1] ?? 'state', 'index.ts');
  if (name.startsWith(pathToFileURL('spec/').href)) return fileURLToPath(name);
  if (!name.startsWith('.') || name.endsWith('.json')) return undefined;
  const file = resolve(dirname(parent), name);
  return existsSync(file) ? file : file.replace(/\.js$/, '.ts');
}

/** How often each mutant's place was reached, while coverage is counted. */
export const hits = new Float64Array(20_000);

/** Stryker's switches and counters slow a loop tenfold, so all that are not needed become constants. */
function withOnly(text, id) {
  const count = (_, ids) => `(${ids.replace(/"(\d+)"/g, 'hits[$1]++')})`;
  return text
    .replace(/stryCov_9fa48\(("[^)]*)\)/g, id === 'all' ? count : '0')
    .replace(/stryMutAct_9fa48\("(\d+)"\)/g, (call, each) => (each === id ? call : 'false'));
}

function compile(file, text) {
  const kind = file.endsWith('.spec.ts') ? 'async ' : '';
  return runInThisContext(
    `(${kind}function (exports, require, hits) {"use strict";${text}\n})`,
    file,
  );
}

/** A fresh instance of the project's modules. Packages are loaded once, and stay warm. */
export class Modules {
  #exports = new Map();

  /** `mutant` is `{ id, file }`, `'all'` to count coverage, or nothing for the code as it is. */
  constructor(mutant, vitest) {
    Object.assign(this, { mutant, vitest });
  }

  evaluate(file, exports = {}) {
    return this.#compiled(file)(exports, (name) => this.#require(name, file), hits);
  }

  /** Has the next spec file load its own helpers, which may add hooks to it. Datasets stay. */
  forgetHelpers() {
    for (const file of this.#exports.keys()) {
      if (/^spec\/.*\.ts$/.test(relative('.', file))) this.#exports.delete(file);
    }
  }

  #require(name, parent) {
    if (name === 'vitest') return this.vitest;
    const file = sourceOf(name, parent);
    if (!file) return createRequire(parent)(name.startsWith('file:') ? fileURLToPath(name) : name);
    if (!this.#exports.has(file)) this.evaluate(file, this.#exports.set(file, {}).get(file));
    return this.#exports.get(file);
  }

  #compiled(file) {
    if (this.mutant === 'all') return compile(file, withOnly(textOf(file), 'all'));
    if (this.mutant?.file === file) return compile(file, withOnly(textOf(file), this.mutant.id));
    if (!unmutated.has(file)) unmutated.set(file, compile(file, withOnly(textOf(file))));
    return unmutated.get(file);
  }
}
