import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { runInThisContext } from 'node:vm';
import ts from 'typescript';

const compilerOptions = { module: 'commonjs', target: 'es2023', useDefineForClassFields: false };
const texts = new Map();
const unmutated = new Map();

function textOf(file) {
  if (!texts.has(file)) {
    const { outputText } = ts.transpileModule(readFileSync(file, 'utf8'), { compilerOptions });
    texts.set(file, outputText.replaceAll('import.meta.url', JSON.stringify(pathToFileURL(file))));
  }
  return texts.get(file);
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

  #require(name, parent) {
    if (name === 'vitest') return this.vitest;
    if (!name.startsWith('.') || name.endsWith('.json')) return createRequire(parent)(name);
    const file = resolve(dirname(parent), name.replace(/\.js$/, '.ts'));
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
