import { readdirSync } from "node:fs";
import { join } from "node:path";
import { connect, run } from "@codex-harness/runtime";
import { shell } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { closing, fake, fakeThread, folder, MODELS, realThread, writeFiles } from "../../../../test/support.js";

const PLAN = "Here it is.\n<proposed_plan>\n1. Look\n</proposed_plan>";
const modeOf = ({ messages }) =>
  /# (Plan Mode|Collaboration Mode: Default)/.exec(
    messages.findLast(({ text }) => text.includes("<collaboration_mode>"))?.text,
  )?.[1];

describe.each(MODELS)("plan mode, on %s", (_, kind) => {
  test("gives the plan, and lasts one turn", async () => {
    const { thread, model } = await realThread([PLAN, "Done"], kind);
    expect(await thread.send("Plan", { mode: "plan" }).outcome).toMatchObject({
      status: "completed",
      plan: "1. Look\n",
    });
    expect((await thread.send("Do").outcome).plan).toBeUndefined();
    expect(model.requests.map(modeOf)).toEqual(["Plan Mode", "Collaboration Mode: Default"]);
  });

  test("ends also when another process goes on", async () => {
    const { codex, thread, model, codexHome } = await realThread([PLAN, "Done"], kind);
    await thread.send("Plan", { mode: "plan" }).outcome;
    await codex.close();
    await (await closing(await connect({ codexHome })).resumeThread(thread.id)).send("Do").outcome;
    expect(modeOf(model.requests[1])).toBe("Collaboration Mode: Default");
  });
});

test.each([
  [{ sandboxMode: "workspace-write" }, "sandboxMode is not an option of run. Did you mean sandbox?"],
  [{ workingDirectory: "/" }, "Did you mean cwd?"],
  [{ timeout: 5 }, "Did you mean timeoutMs?"],
  [{ writableRoots: [] }, "Did you mean sandbox.writableRoots?"],
  [{ colour: 1 }, "colour is not an option of run. The options are "],
  [{ sandbox: { mode: "read-only", denyPaths: [] } }, "denyPaths is not an option of sandbox. Did you mean denyRead?"],
  [{ clientInfo: { name: "a", version: "1", titel: "A" } }, "Did you mean title?"],
  [{ tools: [{ name: "pay", description: "Pays", input: {}, run() {}, needsApproval: true }] }, "has needsApproval"],
  [{ tools: [{ name: "pay", description: "Pays", inputSchema: {}, run() {} }] }, "Did you mean input?"],
])("%j is refused", async (options, message) => {
  const { codexPath } = await fake();
  await expect(run("Go", { codexPath, codexHome: folder(), ...options })).rejects.toMatchObject({
    code: "invalid_option",
    message: expect.stringContaining(message),
  });
});

test("a turn with an unknown option fails", async () => {
  const { thread } = await fakeThread();
  const { error } = await thread.send("Go", { abortSignal: 1 }).outcome;
  expect(error.message).toBe("abortSignal is not an option of send. Did you mean signal?");
});

test("a relative root starts from cwd", async () => {
  const root = writeFiles(folder(), { "work/a": "", "out/a": "" });
  const sandbox = { mode: "workspace-write", writableRoots: ["../out"], writableTemp: false };
  const { thread } = await realThread([shell("touch ../out/b ../c"), "Done"], {
    thread: { cwd: join(root, "work"), sandbox },
  });
  await thread.send("Go").outcome;
  expect({ out: readdirSync(join(root, "out")), root: readdirSync(root) }).toEqual({
    out: ["a", "b"],
    root: ["out", "work"],
  });
});
