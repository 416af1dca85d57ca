/** `TARGET=commit` picks the commit protocol, and `--mutate lib/state/codec/hash.ts` narrows a run. */
const TARGETS = {
  state: {
    mutate: ['lib/state/**/*.ts'],
    testFiles: ['spec/state/*.spec.ts', 'spec/tfjs/cpu.spec.ts'],
  },
  commit: {
    mutate: ['lib/checkpoint/commit/*.ts'],
    testFiles: ['spec/checkpoint/*.spec.ts'],
  },
};

process.env.DOGEAR_RUNS ??= '100';
process.env.DOGEAR_SCHEDULES ??= '100';

export default {
  ...TARGETS[process.env.TARGET ?? 'state'],
  plugins: ['./spec/mutation/runner.js'],
  testRunner: 'warm',
  testRunnerNodeArgs: ['--max-old-space-size=2048'],
  ignorePatterns: ['.ci', 'bench', 'docs', 'examples'],
  reporters: ['progress-append-only', 'clear-text', 'json'],
  clearTextReporter: { reportTests: false, logTests: false },
  jsonReporter: { fileName: `reports/${process.env.TARGET ?? 'state'}.json` },
  // A mutant that times out counts as killed, so a busy machine must not cause that.
  timeoutMS: 20_000,
  dryRunTimeoutMinutes: 20,
};
