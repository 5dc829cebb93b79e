import assert from "node:assert/strict";
import process from "node:process";
import { Codex } from "@codex-harness/sdk";

const thread = new Codex().startThread({ skipGitRepoCheck: true });
for (const prompt of ["One", "Two"]) assert.equal((await thread.run(prompt)).finalResponse, "Hello");
process.stdout.write("done\n");
