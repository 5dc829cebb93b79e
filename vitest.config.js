import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["{packages,tools}/*/src/**/*.test.ts", "test/*.test.ts"],
    // Tests wait on events. These limits only end a hang, so they allow for a busy machine.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000 } },
    maxWorkers: 3,
    // Built packages load as users load them, without a transform.
    server: { deps: { external: [/\/(dist|generated)\//] } },
  },
});
