import { defineConfig } from 'vitest/config';

/** For ../ray.spec.ts, which makes the namespaces. */
export default defineConfig({
  test: {
    include: ['spec/services/isolated/*.isolated.ts'],
    reporters: ['verbose'],
    testTimeout: 240_000,
    hookTimeout: 480_000,
  },
});
