import { setImmediate } from 'node:timers/promises';
import { runInThisContext } from 'node:vm';
import fc from 'fast-check';
import { expect, vi } from 'vitest';
import { Modules } from './modules.js';

// `expect` and `vi` look for the settings of a vitest worker.
globalThis.__vitest_worker__ ??= { config: { fakeTimers: { toFake: undefined } }, ctx: {} };

// What a test leaves polling would otherwise go on in the next, and even in its simulated time.
const timers = [];
const startTimer = setTimeout;
globalThis.setTimeout = (...args) => timers[timers.push(startTimer(...args)) - 1];

function expiry(timeout = 2 ** 30) {
  return new Promise((_, reject) =>
    timers.push(startTimer(reject, timeout, 'Script execution timed out')),
  );
}

/** The specs on one instance of the modules, with as much of vitest's interface as they use. */
export class Suite {
  #modules;
  #files = new Map();
  #found;
  #hooks = { before: [], after: [] };
  #cleanups = [];
  #titles = [];

  constructor(mutant) {
    const withEach = (define) =>
      Object.assign(define, {
        each:
          (cases) =>
          (name, ...rest) =>
            cases.forEach((values) => {
              const body = rest.find((each) => typeof each === 'function');
              const args = Array.isArray(values) ? values : [values];
              define(name.replace('%s', typeof args[0] === 'string' ? args[0] : '$&'), () =>
                body(...args),
              );
            }),
      });
    const add = (when) => (hook) => {
      this.#hooks = { ...this.#hooks, [when]: [...this.#hooks[when], hook] };
    };
    const it = withEach((name, ...rest) => {
      const body = rest.find((each) => typeof each === 'function');
      this.#found.push({ name: [...this.#titles, name].join(' '), body, ...this.#hooks });
    });
    this.#modules = new Modules(mutant, {
      expect,
      vi,
      describe: withEach((title, body) => {
        const outer = this.#hooks;
        this.#titles.push(title);
        body();
        this.#titles.pop();
        this.#hooks = outer;
      }),
      it: Object.assign(it, { concurrent: it }),
      beforeEach: add('before'),
      afterEach: add('after'),
      onTestFinished: (cleanup) => this.#cleanups.unshift(cleanup),
    });
    this.#modules.evaluate(`${process.cwd()}/spec/seed.ts`);
    fc.configureGlobal({ ...fc.readConfigureGlobal(), endOnFailure: true }); // No shrinking.
  }

  async testsOf(file) {
    if (!this.#files.has(file)) {
      [this.#found, this.#hooks] = [[], { before: [], after: [] }];
      this.#modules.forgetHelpers();
      await this.#modules.evaluate(file);
      this.#files.set(file, this.#found);
    }
    return this.#files.get(file);
  }

  /** Gives why the test failed, or nothing. `timeout` ends a loop or a wait. */
  async run({ file, index }, timeout) {
    try {
      const { before, body, after } = (await this.testsOf(file))[index];
      try {
        for (const hook of before) this.#cleanups.unshift(await hook());
        globalThis.currentTest = body;
        await Promise.race([runInThisContext('currentTest()', { timeout }), expiry(timeout)]);
      } finally {
        for (const hook of [...after, ...this.#cleanups.splice(0)]) {
          if (typeof hook === 'function') await hook();
        }
      }
    } catch (error) {
      return String(error?.message ?? error).slice(0, 300);
    } finally {
      vi.useRealTimers();
      await setImmediate();
      for (const timer of timers.splice(0)) clearTimeout(timer);
    }
  }
}
