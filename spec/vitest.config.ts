import { defineConfig } from 'vitest/config';

const project = (name, include, exclude = []) => ({
  test: {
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
