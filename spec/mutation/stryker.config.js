/** `TARGET=jobs` picks one of these, and `--mutate lib/state/codec/hash.ts` narrows a run. */
const TARGETS = {
  state: {
    mutate: ['lib/state/**/*.ts'],
    testFiles: ['spec/state/**/*.spec.ts', 'spec/tfjs/cpu.spec.ts'],
  },
  commit: {
    mutate: ['lib/checkpoint/commit/*.ts'],
    testFiles: ['spec/checkpoint/!(crashes.long).spec.ts'],
  },
  positions: {
    mutate: ['lib/loader/position/*.ts'],
    testFiles: [
      'spec/loader/!(*.long).spec.ts',
      'spec/loader/{bad-input,changing,epochs,options,stream}.long.spec.ts',
      'spec/checkpoint/loader.long.spec.ts',
      'spec/data/sources/changing-mix.long.spec.ts',
      'spec/jobs/progress.spec.ts',
    ],
  },
  jobs: {
    mutate: ['lib/jobs/commit/*.ts'],
    testFiles: ['spec/jobs/!(blame|outages.long|rate-limits).spec.ts'],
  },
};

process.env.DOGEAR_RUNS ??= '100';
process.env.DOGEAR_SCHEDULES ??= process.env.TARGET === 'jobs' ? '15' : '100';

export default {
  ...TARGETS[process.env.TARGET ?? 'state'],
  plugins: ['./spec/mutation/runner.js', './spec/mutation/sample.js'],
  checkers: ['sample'],
  testRunner: 'warm',
  testRunnerNodeArgs: ['--max-old-space-size=2048'],
  ignorePatterns: ['.ci', 'bench', 'docs', 'examples'],
  reporters: ['score', 'json'],
  jsonReporter: { fileName: `reports/${process.env.TARGET ?? 'state'}.json` },
  // This ends only a mutant that never lets the runner's own timer fire.
  timeoutMS: 30_000,
  timeoutFactor: 0.5,
  dryRunTimeoutMinutes: 20,
};
