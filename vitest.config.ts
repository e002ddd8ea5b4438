import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/longest-first.ts";

// Tests wait on conditions, so these bounds only end a test that is stuck.
const patience = { testTimeout: 300_000, hookTimeout: 300_000, expect: { poll: { timeout: 60_000 } } };

export default defineConfig({
  test: {
    // More than the cores of a small machine, as many tests only wait for processes.
    maxWorkers: 4,
    sequence: { sequencer: LongestFirst },
    globalSetup: "test/support/migrated-store.ts",
    projects: [
      {
        test: {
          ...patience,
          name: "default",
          include: ["test/**/*.test.ts"],
          exclude: ["test/e2e/**"],
          setupFiles: ["test/strict/setup.ts"],
        },
      },
      { test: { ...patience, name: "e2e", include: ["test/e2e/**/*.test.ts"] } },
    ],
  },
});
