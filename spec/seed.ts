import fc from 'fast-check';

// Every run tries the same cases. To hunt for faults: DOGEAR_SEED=7 DOGEAR_RUNS=20000 npm test
fc.configureGlobal({
  seed: Number(process.env.DOGEAR_SEED ?? 1),
  numRuns: Number(process.env.DOGEAR_RUNS ?? 300),
});
