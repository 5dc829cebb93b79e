import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { createBridge, fileStore } from "@codex-harness/bridge";
import { scriptedHome, shell } from "@codex-harness/testing";

const home = await scriptedHome([shell("touch allowed"), shell("touch blocked"), "Done"]);
const { codexHome, cwd } = home;
const bridge = await createBridge({
  codex: { codexHome },
  store: fileStore(join(codexHome, "store")),
  cwd,
  sandbox: "workspace-write",
  hooks: { beforeToolCall: ({ input }) => (input.command.includes("blocked") ? { block: "No" } : undefined) },
});
const chat = bridge.conversation("room");
assert.equal((await chat.send("Go")).text, "Done");
assert.deepEqual(readdirSync(cwd), ["allowed"]);
assert.equal((await chat.transcript()).entries.length, 2);
await bridge.close();
await home.close();
process.stdout.write("done\n");
