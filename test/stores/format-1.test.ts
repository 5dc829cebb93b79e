import { cpSync } from "node:fs";
import { join } from "node:path";
import { createBridge, fileStore } from "@codex-harness/bridge";
import { callTool } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { closing, folder, home, ROOT } from "../support.js";
import { options } from "./format-1/host.js";

const FIXTURE = join(ROOT, "test/stores/format-1");

/** A bridge on a copy of the fixture, with the options that wrote it. */
async function reopened(visibleReplies, script, changes) {
  const { codexHome, cwd, model } = await home(script);
  cpSync(join(FIXTURE, "sessions"), join(codexHome, "sessions"), { recursive: true });
  const root = folder();
  cpSync(join(FIXTURE, "conversations"), join(root, "conversations"), { recursive: true });
  const [store, notices] = [fileStore(root), []];
  const host = { deliver() {}, onNotice: (notice) => notices.push(notice) };
  const all = { ...options, visibleReplies, store, cwd, host, codex: { codexHome }, ...changes };
  const bridge = closing(await createBridge(all));
  const threadOf = async (id) => (await store.get(id, "binding")).value.thread;
  return { bridge, chat: bridge.conversation(visibleReplies), model, notices, threadOf };
}

describe.each(["automatic", "message_tool"])("a format 1 conversation with visibleReplies %s", (id) => {
  test("goes on in its thread, with its history and its tools, and is told nothing twice", async () => {
    const script = [callTool("host.weather", { city: "Bergen" }), callTool("host_direct.clock"), "Done"];
    const { chat, model, notices, threadOf } = await reopened(id, script);
    const before = await threadOf(id);
    expect(await chat.send("And in Bergen?")).toMatchObject({ status: "completed", threadId: before.id });
    expect(notices).toEqual([]);

    const { messages, toolOutputs } = model.requests.at(-1);
    expect(toolOutputs.filter((text) => text !== "Sent.")).toEqual([
      "Sunny in Oslo",
      "Noon",
      "Sunny in Bergen",
      "Noon",
    ]);
    // A seed would repeat the old messages, and an update the instructions.
    const history = messages.map(({ text }) => text).join("\n");
    const once = ["How is the weather?", "What time is it?", "travel desk", "likes trains"];
    for (const text of once) expect(history.split(text).length - 1, `Times that "${text}" was sent`).toBe(1);
    // A newer Codex restates the collaboration mode by itself, so only a copy outside it would be ours.
    expect(history.replace(/<collaboration_mode>.*?<\/collaboration_mode>/gs, "")).not.toContain("in Norway");
    expect(history).toContain("in Norway");
    expect((await threadOf(id)).told).toEqual(before.told);
  });

  test("has the fingerprints that a new conversation gets", async () => {
    const { bridge, threadOf } = await reopened(id, ["Hello"]);
    await bridge.conversation("new").send("Hi");
    const [{ tools, told }, old] = [await threadOf("new"), await threadOf(id)];
    expect(Object.keys(old.told)).toEqual(["thread", "turn", "attachment"]);
    expect({ tools, told }).toEqual({ tools: old.tools, told: old.told });
  });
});
