import { defineConfig } from "vitest/config";

// Tests wait on events. The time limits only end a hang, so they allow for a busy machine.
const everyday = {
  include: ["{packages,tools}/*/src/**/*.test.ts", "test/*.test.ts", "test/stores/*.test.ts"],
  testTimeout: 60_000,
};
const release = { include: ["test/release/*.test.ts"], testTimeout: 600_000, fileParallelism: false };

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "release" ? release : everyday),
    hookTimeout: 180_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000 } },
    maxWorkers: 3,
    // Built packages load as users load them, without a transform.
    server: { deps: { external: [/\/(dist|generated)\//] } },
  },
}));
