/** Stands in for vitest in the bundle, with vitest's own matchers and spies. It runs tests in order. */
import { format } from 'node:util';
import { JestAsymmetricMatchers, JestChaiExpect, JestExtend } from '@vitest/expect';
import { spyOn } from '@vitest/spy';
import * as chai from 'chai';

for (const plugin of [JestExtend, JestChaiExpect, JestAsymmetricMatchers]) chai.use(plugin);

export const { expect } = chai;
export const vi = { spyOn };

const tests = [];
let suites = [{ name: '', before: [], after: [] }];

function withEach(define) {
  define.each = (cases) => (name, body) => {
    for (const each of cases) {
      const args = Array.isArray(each) ? each : [each];
      define(format(name, ...args.slice(0, name.split('%').length - 1)), () => body(...args));
    }
  };
  return define;
}

export const describe = withEach((name, body) => {
  const outer = suites;
  suites = [...outer, { name, before: [], after: [] }];
  body();
  suites = outer;
});
export const it = withEach((name, body) => tests.push({ name, body, suites }));
export const beforeEach = (hook) => suites.at(-1).before.push(hook);
export const afterEach = (hook) => suites.at(-1).after.push(hook);

export async function runTests() {
  let failed = 0;
  for (const { name, body, suites } of tests) {
    const errors = [];
    const after = suites.flatMap((suite) => suite.after).reverse();
    for (const step of [...suites.flatMap((suite) => suite.before), body, ...after]) {
      await (async () => step())().catch((error) => errors.push(error));
    }
    console.log(
      errors.length > 0 ? 'FAILED' : 'passed',
      ...suites.slice(1).map((suite) => suite.name),
      name,
      ...errors,
    );
    if (errors.length > 0) failed++;
  }
  console.log(`${tests.length - failed} passed, ${failed} failed`);
  if (failed > 0 || tests.length === 0) process.exitCode = 1;
}
