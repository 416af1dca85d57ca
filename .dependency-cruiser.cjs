/** ESLint keeps the layers and doors of lib/. This keeps it free of circles, types included. */
module.exports = {
  forbidden: [{ name: 'no-circle', severity: 'error', from: {}, to: { circular: true } }],
  options: { includeOnly: '^lib/', tsPreCompilationDeps: true },
};
