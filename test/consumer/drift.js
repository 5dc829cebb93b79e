import assert from "node:assert/strict";
import process from "node:process";
import { checkDrift } from "@codex-harness/drift";

assert.deepEqual((await checkDrift()).changes, []);
process.stdout.write("done\n");
