import { spawnSync } from "node:child_process";
import { configDefaults, defineConfig } from "vitest/config";
import { program } from "./test/postgres.js";

const hasPostgres = Boolean(program("initdb") && program("pgbouncer"));
if (!hasPostgres) {
  const advice = "Install them, on Debian with: apt-get install postgresql pgbouncer";
  if (process.env.REQUIRE_POSTGRES) throw new Error(`PostgreSQL or PgBouncer is missing. ${advice}`);
  process.once("exit", () =>
    process.stderr.write(`\nTHE POSTGRES TESTS WERE LEFT OUT: PostgreSQL or PgBouncer is missing. ${advice}\n`),
  );
}
const hasUnshare = spawnSync("unshare", ["-Urmpf", "--mount-proc", "true"]).status === 0;
if (!hasUnshare && process.platform === "linux") {
  const why = "unshare cannot make user, mount and PID namespaces here.";
  if (process.env.REQUIRE_UNSHARE) throw new Error(why);
  process.once("exit", () => process.stderr.write(`\nTHE CONTAINER TESTS WERE LEFT OUT: ${why}\n`));
}
// Each needs a download or another system, and has a mode of its own name.
const PLATFORMS = ["bun", "macos", "next", "windows"];
// This takes too long for `.ci/run`, and has a mode of its own.
const SDK_MATRIX = "packages/sdk/src/matrix.test.ts";
const always = [
  ...configDefaults.exclude,
  SDK_MATRIX,
  ...(hasPostgres ? [] : ["packages/postgres/**"]),
  ...(hasUnshare ? [] : ["test/platforms/containers.test.ts"]),
];

// Tests wait on events. The time limits only end a hang, so they allow for a busy machine.
const everyday = {
  include: [
    "{packages,tools}/*/src/**/*.test.ts",
    "test/*.test.ts",
    "test/stores/*.test.ts",
    "test/platforms/{containers,links,programs}.test.ts",
  ],
  exclude: always,
  testTimeout: 60_000,
};
// These take longest, so `npm test` leaves them to `.ci/run`.
const LONG = [
  "test/platforms/{containers,links}.test.ts",
  "test/secrets.test.ts",
  "test/{generate,packages,telegram}.test.ts",
  "packages/bridge/src/promises/*.test.ts",
  "packages/bridge/src/tools/hooks.test.ts",
  "packages/runtime/src/confinement/*.test.ts",
  "packages/runtime/src/client/warm.test.ts",
  "packages/runtime/src/launcher/launcher.test.ts",
  "packages/runtime/src/reviewer/{confine,managed}.test.ts",
  "packages/runtime/src/sandbox/reads.test.ts",
  "packages/runtime/src/turn/faults.test.ts",
  "packages/sdk/src/{differential,grants,warm}.test.ts",
  "packages/postgres/src/{crossed,faults,hosts,operating,shared-server}.test.ts",
  "packages/cli/src/commands/{chat,doctor,drift,review}.test.ts",
  "packages/cli/src/review/{change,formats}.test.ts",
  "tools/drift/src/{check,source/install}.test.ts",
];
const quick = { ...everyday, exclude: [...always, ...LONG] };
const long = { ...everyday, include: LONG };
// For a run on another Codex: the everyday tests, less those to which the binary makes no difference.
const binary = {
  ...everyday,
  exclude: [
    ...always,
    "test/{api,docs,packages}.test.ts",
    "packages/{generator,protocol}/**",
    "packages/transport/src/{framing,rpc}/**",
    "packages/bridge/src/{api,state,store}/**",
    "packages/bridge/src/promises/growth.test.ts",
    "tools/codegen/**",
    "tools/drift/src/{diff,project,source}/**",
    "tools/drift/src/used-methods.test.ts",
  ],
};
// The tests of tools, hooks, approvals, stops and delivery, on Codex's default model in place of the scripted home's.
// Those left out choose their models themselves.
const codeMode = {
  ...everyday,
  include: ["packages/bridge/src/**/*.test.ts", "packages/runtime/src/{thread,guards,reviewer}/*.test.ts"],
  exclude: [
    ...configDefaults.exclude,
    "packages/bridge/src/{api,state,store}/**",
    "packages/bridge/src/promises/{answered,crossed,data,durability,growth,guards,recovery}.test.ts",
    "**/{attach,options,reopen}.test.ts",
  ],
  env: { TEST_CODE_MODE: "1" },
};
// The bridge's own tests of what a store takes part in, on PostgreSQL in place of SQLite.
const postgres = {
  ...everyday,
  include: [
    "packages/bridge/src/{outbox,people,turn}/*.test.ts",
    "packages/bridge/src/promises/{durability,needs,recovery,retries}.test.ts",
    "packages/bridge/src/thread/{binding,shared-server}.test.ts",
  ],
  globalSetup: "test/postgres-setup.ts",
};
const sdkMatrix = { ...everyday, include: [SDK_MATRIX], exclude: configDefaults.exclude };
const web = { include: ["test/web/*.test.ts"], testTimeout: 120_000 };
const release = { include: ["test/release/*.test.ts"], testTimeout: 600_000, fileParallelism: false };
const platforms = Object.fromEntries(
  PLATFORMS.map((name) => [name, { include: [`test/platforms/${name}.test.ts`], testTimeout: 900_000 }]),
);

// Outside any shell, a command's bash reads ~/.bashrc, and what that prints would be in its output.
process.env.SHLVL = "1";

export default defineConfig(({ mode }) => ({
  test: {
    ...({
      ...platforms,
      long,
      all: everyday,
      release,
      web,
      binary,
      postgres,
      "code-mode": codeMode,
      "sdk-matrix": sdkMatrix,
    }[mode] ?? quick),
    hookTimeout: 180_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000 } },
    maxWorkers: 3,
    // Built packages load as users load them, without a transform.
    server: { deps: { external: [/\/(dist|generated)\//] } },
  },
}));
