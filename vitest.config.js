import { defineConfig } from 'vitest/config';

const shared = { setupFiles: ['test/support/loopback-only.js'], env: { AWS_EC2_METADATA_DISABLED: 'true' } };

export default defineConfig({
  test: {
    globalSetup: ['test/support/build-once.ts'],
    maxWorkers: 2,
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/cluster/**'],
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        test: {
          ...shared,
          name: 'cluster',
          include: ['test/cluster/**/*.test.ts'],
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
