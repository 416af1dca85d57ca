/**
 * A test runner for Stryker that stays in one warm process. Stryker's runner for vitest starts cold
 * for each mutant, and takes several times as long.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { declareClassPlugin, PluginKind } from '@stryker-mutator/api/plugin';
import { globSync } from 'tinyglobby';
import { hits } from './modules.js';
import { Suite } from './suite.js';

/** A mutant counts as surviving once its tests have run this long, so the score is a lower bound. */
const BUDGET_MILLIS = Number(process.env.BUDGET_MILLIS ?? Infinity);

/** After tests were only added, `EARLIER=/path/to/report.json` tries just that run's survivors. */
const { files = {} } = process.env.EARLIER ? JSON.parse(readFileSync(process.env.EARLIER)) : {};
const DEAD = new Set(
  Object.values(files)
    .flatMap(({ mutants }) => mutants.filter(({ status }) => status === 'Killed'))
    .map(({ id }) => id),
);

const LONGEST_TEST_MILLIS = 60_000;

/** Other threads and processes run the built library, and specs that plant a fault of their own judge only the specs. */
const LEFT_OUT = /\b(thread|process)$|process workers|SIGKILL|if it wakes|^the schedules find/;

const stryker = (globalThis.__stryker__ ??= {});

class WarmRunner {
  /** How many mutants each test has killed, in all and by mutated file. */
  #kills = new Map();
  /** How long each test took in the dry run, which may have been in another process. */
  #millis;

  static inject = ['options', 'logger'];

  constructor(options, log) {
    Object.assign(this, { options, log });
  }

  capabilities() {
    return { reloadEnvironment: true };
  }

  async dryRun({ testFiles }) {
    const suite = new Suite('all');
    const tests = [];
    const all = await listTests(suite, testFiles);
    const mutantCoverage = { static: takeHits(), perTest: {} };
    for (const test of all) {
      const started = cpuMillis();
      const failure = await suite.run(test, LONGEST_TEST_MILLIS);
      const timeSpentMs = cpuMillis() - started;
      const reached = takeHits();
      // Some specs need more of vitest than `Suite` has. Leaving one out can only lower the score.
      if (failure !== undefined) {
        this.log.warn(`Left out "${test.name}", which fails without a mutant: ${failure}`);
        continue;
      }
      tests.push({ id: test.id, name: test.name, status: 0, timeSpentMs });
      mutantCoverage.perTest[test.id] = reached;
    }
    writeFileSync('millis.json', JSON.stringify(tests.map((test) => [test.id, test.timeSpentMs])));
    return { status: 'complete', tests, mutantCoverage };
  }

  async mutantRun({ activeMutant: { id }, sandboxFileName: file, testFilter, hitLimit }) {
    if (DEAD.has(id)) return { status: 'killed', killedBy: [], nrOfTests: 0 };
    this.all ??= await listTests(new Suite(), globSync(this.options.testFiles));
    this.#millis ??= new Map(JSON.parse(readFileSync('millis.json', 'utf8')));
    const wanted = new Set(testFilter);
    // For code that runs on import, Stryker names whole files.
    const isStatic = !testFilter?.some((name) => name.includes('#'));
    const tests = this.all.filter(({ id }) => (isStatic ? this.#millis.has(id) : wanted.has(id)));
    tests.sort((a, b) => this.#promise(b, file) - this.#promise(a, file));

    Object.assign(stryker, { activeMutant: id, hitCount: 0, hitLimit });
    const mutant = { id, file };
    const suite = new Suite(mutant);
    const end = cpuMillis() + BUDGET_MILLIS;
    for (const [index, test] of tests.entries()) {
      if (cpuMillis() > end) return { status: 'survived', nrOfTests: index };
      if ((await suite.run(test, Math.ceil(2000 + 10 * this.#millis.get(test.id)))) === undefined)
        continue;
      const failureMessage = await confirm(test, mutant);
      if (failureMessage === undefined) continue;
      for (const key of [test.id, test.id + file]) this.#kills.set(key, this.#killsOf(key) + 1);
      return { status: 'killed', killedBy: [test.id], failureMessage, nrOfTests: index + 1 };
    }
    return { status: 'survived', nrOfTests: tests.length };
  }

  /** A guess at the test's kills per millisecond. */
  #promise({ id }, file) {
    return (1 + this.#killsOf(id) + 20 * this.#killsOf(id + file)) / (2 + this.#millis.get(id));
  }

  #killsOf(key) {
    return this.#kills.get(key) ?? 0;
  }
}

/**
 * A busy machine must not kill a mutant. So the test has to pass without it, and then fail with it
 * once more, given ten times as long as it has just needed.
 */
async function confirm(test, mutant) {
  const started = Date.now();
  // An earlier mutant may have spoilt the process. Stryker then tries again in a new one.
  if ((await new Suite().run(test, LONGEST_TEST_MILLIS)) !== undefined) process.exit(1);
  stryker.hitCount = 0;
  return new Suite(mutant).run(test, 1000 + 10 * (Date.now() - started));
}

function takeHits() {
  const counts = {};
  hits.forEach((count, id) => count > 0 && (counts[id] = count));
  hits.fill(0);
  return counts;
}

function cpuMillis() {
  return process.cpuUsage().user / 1000;
}

async function listTests(suite, files) {
  const tests = [];
  for (const file of files.map((each) => resolve(each)).sort()) {
    const found = await suite.testsOf(file);
    const id = (index) => `${file.slice(process.cwd().length)}#${index}`;
    tests.push(...found.map(({ name }, index) => ({ id: id(index), name, file, index })));
  }
  return tests.filter(({ name }) => !LEFT_OUT.test(name));
}

export const strykerPlugins = [declareClassPlugin(PluginKind.TestRunner, 'warm', WarmRunner)];
