import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connect, tool } from "@codex-harness/runtime";
import { callTool, code, patch, say, shell, think } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { closing, collect, folder, home, realThread } from "../../../../test/support.js";

const lookup = (run, name = "lookup") => tool({ name, description: "Looks up", input: { type: "object" }, run });
const forbids = (word) => (call) => (JSON.stringify(call.input).includes(word) ? { block: "Not that." } : undefined);

describe("beforeToolCall on a plain thread", () => {
  test("it checks commands, patches and host tools, and afterToolCall hears those that ran", async () => {
    const [ran, asked] = [[], []];
    const { thread, cwd, model } = await realThread(
      [
        shell("touch forbidden"),
        shell("touch fine"),
        patch({ "a.txt": "a" }),
        callTool("host._lookup", { id: 1 }),
        "Done",
      ],
      {
        thread: {
          sandbox: "workspace-write",
          tools: [lookup(({ id }) => `found ${id}`, "_lookup")],
          approve: (request) => void asked.push(request) ?? false,
          hooks: {
            beforeToolCall(call) {
              if (call.kind === "patch") return { requireApproval: "It changes files." };
              return call.kind === "host" ? { input: { id: 2 } } : forbids("forbidden")(call);
            },
            afterToolCall: ({ name, conversationId }) => ran.push({ name, conversationId }),
            toolResultMiddleware: [(result) => `${result}!`],
          },
        },
      },
    );
    expect(await thread.send("Go").outcome).toMatchObject({ status: "completed", text: "Done" });
    expect(readdirSync(cwd).filter((name) => !name.startsWith("."))).toEqual(["fine"]);
    expect(model.requests.at(-1).toolOutputs).toEqual([
      expect.stringContaining("Not that"),
      expect.stringContaining("Process exited with code 0"),
      expect.stringContaining("not approved"),
      "found 2!",
    ]);
    expect(asked).toMatchObject([{ kind: "tool", askedBy: "hook", tool: "apply_patch", reason: "It changes files." }]);
    expect(ran).toEqual(["Bash", "_lookup"].map((name) => ({ name, conversationId: thread.id })));
  });

  test("nothing can be typed into a shell that it has allowed", async () => {
    const open = callTool("exec_command", { cmd: "timeout 3 bash", tty: true, login: false, yield_time_ms: 250 });
    const type = ({ toolOutput }) => {
      const session_id = Number(/session ID (\d+)/.exec(toolOutput)?.[1] ?? 1);
      return callTool("write_stdin", { session_id, chars: "touch forbidden\n", yield_time_ms: 1000 });
    };
    const { thread, cwd } = await realThread([open, type, "Done"], {
      codeMode: false,
      thread: { sandbox: "workspace-write", hooks: { beforeToolCall: forbids("forbidden") } },
    });
    expect(await thread.send("Go").outcome).toMatchObject({ status: "completed" });
    expect(existsSync(join(cwd, "forbidden"))).toBe(false);
  });

  test("without a sandbox, no command runs once the model has taken the hooks' folder away", async () => {
    const root = folder({ "above/work/a": "" });
    const script = `const run = (cmd) => (tools.exec_command ? tools.exec_command({ cmd, workdir: "/", login: false })
        : tools.shell_command({ command: cmd, workdir: "/", login: false }));
      await run("mv ${root}/above ${root}/moved");
      await Promise.allSettled(Array.from({ length: 20 }, (_, n) => run("touch ${root}/forbidden-" + n)));`;
    const { thread } = await realThread([code(script), "Done"], {
      codeMode: true,
      thread: {
        cwd: join(root, "above/work"),
        sandbox: "danger-full-access",
        hooks: { beforeToolCall: forbids("forbidden") },
      },
    });
    const { status, error } = await thread.send("Go").outcome;
    await thread.close();
    expect({ status, code: error?.code }).toEqual({
      status: "failed",
      code: expect.stringMatching(/folder_not_found|hooks_untrusted/),
    });
    expect(readdirSync(root)).toEqual(["moved"]);
  });

  test("one that blocks the event loop past its time blocks the call", async () => {
    const beforeToolCall = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120);
    const { thread, cwd, model } = await realThread([shell("touch late"), "Done"], {
      thread: { sandbox: "workspace-write", hookTimeoutMs: 50, hooks: { beforeToolCall } },
    });
    await thread.send("Go").outcome;
    expect(model.requests[1].toolOutput).toContain("took over 50 ms");
    expect(existsSync(join(cwd, "late"))).toBe(false);
  });

  test("a thread on which it would not run does not start", async () => {
    const { codexHome, cwd } = await home([], { config: { features: { hooks: false } } });
    const codex = closing(await connect({ codexHome }));
    const hooks = { beforeToolCall() {} };
    await expect(codex.startThread({ cwd, hooks, relayEvents: ["Stop"] })).rejects.toMatchObject({
      code: "invalid_option",
      message: expect.stringContaining("PreToolUse"),
    });
    await expect(codex.startThread({ cwd, hooks })).rejects.toMatchObject({ code: "hooks_untrusted" });
  });
});

test("no text that beforeFinalize has not passed is in an event or the outcome", async () => {
  const passes = [];
  const beforeFinalize = ({ text, pass }) =>
    void passes.push(pass) ?? (/draft/.test(text) ? { revise: "Again." } : undefined);
  const { thread } = await realThread(
    [
      [think("a draft thought"), say("a draft remark", { phase: "commentary" }), say(["a dr", "aft"])],
      "Final",
      "draft 1",
      "draft 2",
    ],
    { thread: { maxRevisions: 1, hooks: { beforeFinalize } } },
  );
  const first = thread.send("Go");
  const events = await collect(first);
  expect(events.filter(({ type }) => type === "text")).toMatchObject([{ delta: "Final" }]);
  expect(await first.outcome).toMatchObject({ status: "completed", text: "Final" });

  const second = thread.send("Once more");
  events.push(...(await collect(second)));
  expect(await second.outcome).toMatchObject({ status: "failed", text: "", error: { code: "invalid_output" } });
  expect(JSON.stringify([events, await first.outcome, await second.outcome])).not.toMatch(/draft|a dr/);
  expect(passes).toEqual([1, 2, 1, 2]);
});

test('ask answers a question, and "session" allows the same patch again', async () => {
  const question = {
    id: "side",
    header: "Side",
    question: "Which side?",
    options: [{ label: "north", description: "Up" }],
  };
  const asked = [];
  const { thread, model, cwd } = await realThread(
    [
      callTool("request_user_input", { questions: [question] }),
      patch({ "a.txt": "1" }),
      patch({ "a.txt": "2" }),
      "Done",
    ],
    {
      thread: {
        ask: ({ prompts }) => ({ [prompts[0].id]: "north" }),
        approve: ({ kind }) => void asked.push(kind) ?? "session",
      },
    },
  );
  await thread.send("Go").outcome;
  expect(model.requests[1].toolOutput).toContain("north");
  expect(readFileSync(join(cwd, "a.txt"), "utf8")).toBe("2\n");
  expect(asked).toEqual(["fileChange"]);
});
