import assert from "node:assert/strict";
import process from "node:process";
import { createBridge } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";

const bridge = await createBridge({
  codex: { codexHome: process.env.CODEX_HOME },
  store: postgresStore({ connectionString: process.env.DATABASE_URL }),
});
assert.equal((await bridge.conversation(crypto.randomUUID()).send("Go")).text, "Hello");
await bridge.close();
process.stdout.write("done\n");
