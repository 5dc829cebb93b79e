import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createBridge, fileStore } from "@codex-harness/bridge";
import { callTool } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { closing, folder, home, ROOT } from "../support.js";
import { options } from "./format-1/host.js";

const FIXTURE = join(ROOT, "test/stores/format-1");
/** What is stored today for the fixture's tools. The fixture holds the first release's form. */
const TOOLS = {
  automatic: "v2:aaf42a08cbeeec48da758ee18f0bee0b1ba36c6daac75f38613289789179a457",
  message_tool: "v2:724ce9a54123eebe563f80f669e8acd94010bcfa8fc110dc4d32554b7e643cac",
};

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
  const threadOf = async (id) => (await store.conversation(id)).stored.thread;
  return { bridge, chat: bridge.conversation(visibleReplies), codexHome, model, notices, threadOf };
}

test("every conversation of format 1 has its status and its transcript", async () => {
  const root = folder();
  cpSync(FIXTURE, root, { recursive: true });
  const bridge = closing(await createBridge({ store: fileStore(root), codex: { codexHome: folder() } }));
  const expected = JSON.parse(readFileSync(join(root, "expected.json"), "utf8"));
  expect((await bridge.conversations()).sort()).toEqual(Object.keys(expected).sort());
  for (const [id, { status, transcript }] of Object.entries(expected)) {
    expect(await bridge.conversation(id).status()).toMatchObject(status);
    expect(await bridge.conversation(id).transcript()).toEqual(transcript);
  }
});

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

  test("has the fingerprints that a new conversation gets, once it has been opened", async () => {
    const { bridge, chat, threadOf } = await reopened(id, ["Hello", "Hello"]);
    const { told } = await threadOf(id);
    expect(Object.keys(told)).toEqual(["turn", "attachment"]);
    await bridge.conversation("new").send("Hi");
    await chat.send("Hi");
    for (const one of ["new", id]) expect(await threadOf(one), one).toMatchObject({ tools: TOOLS[id], told });
  });

  test("is known to have the same tools from its fingerprint alone", async () => {
    const { chat, notices, codexHome } = await reopened(id, ["Hello"]);
    rmSync(join(codexHome, "sessions"), { recursive: true });
    await chat.send("Hi");
    expect(notices).toMatchObject([{ type: "threadGone" }]);
  });

  test.each([
    ["keeps its thread when a tool is reworded", { description: "Tells the weather." }, []],
    ["gets a new thread when a schema has changed", { input: { type: "object" } }, [{ type: "toolsChanged" }]],
  ])("%s", async (_, change, expected) => {
    const [weather, clock] = options.tools;
    const { chat, notices, threadOf } = await reopened(id, ["Hello"], { tools: [clock, { ...weather, ...change }] });
    const before = await threadOf(id);
    const { status, threadId } = await chat.send("Hi");
    expect({ status, kept: threadId === before.id, notices }).toMatchObject({
      status: "completed",
      kept: expected.length === 0,
      notices: expected,
    });
  });

  test("with a reworded tool goes on from the transcript when its rollout is gone", async () => {
    const tools = options.tools.map((one) => ({ ...one, description: "Other" }));
    const { chat, model, codexHome } = await reopened(id, ["Hello"], { tools });
    rmSync(join(codexHome, "sessions"), { recursive: true });
    expect((await chat.send("Hi")).status).toBe("completed");
    expect(JSON.stringify(model.requests[0].messages)).toContain("What time is it?");
  });
});
