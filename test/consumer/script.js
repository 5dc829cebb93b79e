import assert from "node:assert/strict";
import process from "node:process";
import { connect } from "@codex-harness/runtime";
import { toUIMessageStreamResponse } from "@codex-harness/runtime/ai-sdk";

// By its name, so that it is looked up on PATH.
const codex = await connect({ codexPath: "codex" });
const response = toUIMessageStreamResponse((await codex.startThread()).send("Go"));
assert.match(await response.text(), /"delta":"Hello"/);
await codex.close();
process.stdout.write("done\n");
