import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const BUILT = fileURLToPath(new URL('../dist/lib/', import.meta.url));

// Specs run the built library, which Node loads itself. That is what users get, and it is quicker.
const project = (name, include, exclude = []) => ({
  resolve: { alias: [{ find: /^(\.\.\/)+lib\//, replacement: BUILT }] },
  test: {
    server: { deps: { external: [/\/dist\/lib\//] } },
    name,
    include,
    exclude,
    setupFiles: ['spec/seed.ts'],
    testTimeout: 180_000,
    hookTimeout: 120_000,
  },
});

export default defineConfig({
  test: {
    maxWorkers: '100%',
    projects: [
      project('node', ['spec/**/*.spec.ts'], ['spec/services/**', '**/*.long.spec.ts']),
      project('long', ['spec/**/*.long.spec.ts'], ['spec/services/**']),
      project('services', ['spec/services/**/*.spec.ts']),
    ],
  },
});
