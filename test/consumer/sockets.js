import assert from "node:assert/strict";
import process from "node:process";
import { run } from "@codex-harness/runtime";
import { supervise } from "@codex-harness/supervision";

for (const { url, token } of JSON.parse(process.env.SERVERS)) {
  const { text, threadId } = await run("Hi", { url, token });
  assert.equal(text, "Hello");
  const supervisor = await supervise({ url, token });
  assert.equal((await supervisor.session(threadId)).activity, "idle");
  await supervisor.close();
}
process.stdout.write("done\n");
