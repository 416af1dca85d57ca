/** ESLint keeps the layers of lib/. This keeps its doors and refuses circles, types included. */
module.exports = {
  forbidden: [
    { name: 'no-circle', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'use-a-door-of-lib-state',
      severity: 'error',
      from: { pathNot: '^lib/state/' },
      to: { path: '^lib/state/', pathNot: '^lib/state/(values|snapshots|encoding|device)\\.ts$' },
    },
  ],
  options: { includeOnly: '^lib/', tsPreCompilationDeps: true },
};
