import assert from "node:assert/strict";
import { join } from "node:path";
import { createBridge, fileStore } from "@codex-harness/bridge";
import { scriptedHome } from "@codex-harness/testing";
import { ANSWER } from "../script.js";

/** The bytes that a message after a restart adds to the model's history, beside itself and the answer before it. */
export async function bytesSentAgain(): Promise<number> {
  await using home = await scriptedHome(() => ANSWER);
  const { codexHome, cwd, model } = home;
  for (const text of ["Before", "After"]) {
    const store = fileStore(join(codexHome, "store"));
    await using bridge = await createBridge({ store, cwd, codex: { codexHome }, instructions: "Be brief." });
    assert.ifError((await bridge.conversation("room").send(text)).error);
  }
  const [before = [], after = []] = model.requests.map(({ messages }) => messages.map(({ text }) => text));
  assert.deepEqual(after.slice(0, before.length), before, "The history did not outlast the restart.");
  return Buffer.byteLength(
    after
      .slice(before.length)
      .filter((text) => text !== ANSWER && text !== "After")
      .join(""),
  );
}
