import { createBridge, tool } from "@codex-harness/bridge";
import { expect, test } from "vitest";
import { fakeBridge, weather } from "../bridge.fixture.js";

const refusal = (message) => ({ code: "invalid_option", message: expect.stringContaining(message) });
const fourMethods = { get() {}, put() {}, remove() {}, ids() {} };

test.each([
  [{ hooks: { beforeToolcall() {} } }, "Did you mean beforeToolCall?"],
  [{ hooks: { beforeTool() {} } }, "beforeTool is not an option"],
  [{ hooks: { toolResultMiddleware() {} } }, "Give a list"],
  [{ hooks: { beforeToolCall() {} }, relayEvents: ["Stop"] }, "PreToolUse"],
  [{ tool: [] }, "Did you mean tools?"],
  [{ tools: [{ ...weather(), needsApproval: true }] }, "needsApproval"],
  [{ codex: { codexHome: "/", codexpath: "x" } }, "Did you mean codexPath?"],
  [{ sandbox: { mode: "read-only", denyPaths: ["a"] } }, "denyPaths"],
  [{ pool: { maxServer: 2 } }, "Did you mean maxServers?"],
  [{ retry: { forMS: 5 } }, "Did you mean forMs?"],
  [{ retry: "yes" }, "retry"],
  [{ supervision: { codexHom: "/" } }, "Did you mean codexHome?"],
  [{ store: "folder" }, "store is a string. Give an object."],
  [{ store: fourMethods }, "copyStore"],
  [{ turnTimeout: 5 }, "Did you mean turnTimeoutMs?"],
])("the slip %j is refused at once", async (options, message) => {
  await expect(createBridge(options)).rejects.toMatchObject(refusal(message));
});

test("a workspace that is no folder is refused at once, and so is a slip in a tool", async () => {
  await expect(createBridge({ workspace: "/no/such" })).rejects.toThrow("not a folder");
  expect(() => tool({ ...weather(), timeout: 5 })).toThrow("Did you mean timeoutMs?");
});

test("a slip in a profile fails its message, and no turn starts", async () => {
  const slips = {
    "Did you mean isolate?": { isolated: true },
    "Did you mean apiKey?": { codex: { apikey: "a-key" } },
    denyPaths: { sandbox: { mode: "read-only", denyPaths: ["a"] } },
    needsApproval: { tools: [{ ...weather(), needsApproval: true }] },
  };
  const { bridge, server } = await fakeBridge({}, { profile: (id) => slips[id] });
  for (const message of Object.keys(slips))
    expect((await bridge.conversation(message).send("Hi")).error).toMatchObject(refusal(message));
  expect(server.frames.map(({ method }) => method)).not.toContain("turn/start");
});
