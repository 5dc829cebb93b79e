import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createLauncher } from "@codex-harness/runtime";
import { httpError, shell, stall } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { describe, expect, test } from "vitest";
import {
  closing,
  configOf,
  folder,
  gate,
  home,
  isAlive,
  logger,
  runningWith,
  uniqueSleep,
  writeFiles,
} from "../../../../test/support.js";

describe("the decision", () => {
  test.each([
    [undefined, "codex-cli 0.146.0", "pty", 0],
    [" PTY ", "codex-cli 0.146.0", "pty", 0],
    ["socket", "codex-cli 0.146.0", "pty", 0],
    [" App-Server\n", "codex-cli 0.146.0", "app-server", 1],
    ["app server", "codex-cli 1.2.0", "app-server", 1],
    ["app-server", "codex-cli 0.99.0", "pty", 1],
    ["app-server", "codex-cli 0.150.0-alpha.1", "pty", 1],
    ["app-server", "codex-cli 0.150.0+build", "pty", 1],
    ["app-server", "nonsense", "pty", 1],
  ])("for %j and %s is %s", async (selected, version, transport, probes) => {
    const bin = folder({ codex: `#!/bin/sh\nprintf x >> "$0.probes"; echo '${version}'\n`, "codex.probes": "" });
    const launcher = await createLauncher({
      codexPath: join(bin, "codex"),
      env: { CODEX_HARNESS_TRANSPORT: selected },
    });
    const policyName = transport === "pty" ? "codex-unattended-v1" : "codex-appserver-unattended-v1";
    expect(launcher).toMatchObject({ transport, policyName, reason: expect.stringMatching(/\w+ \w+/) });
    expect(readFileSync(join(bin, "codex.probes")).length).toBe(probes);
  });

  test("falls to pty without a binary, and says why", async () => {
    const launcher = await createLauncher({ transport: "app-server", codexPath: "/no/such" });
    expect(launcher).toMatchObject({ transport: "pty", reason: expect.stringContaining("/no/such") });
  });
});

test("only a review under app-server passes by the PTY launcher, which gets requests unchanged", async () => {
  const { codexHome, cwd } = await home(["OK"]);
  const [review, interactive] = ["review", "interactive"].map((kind) => ({ kind, codexHome, cwd }));
  const pty = async (request) => request;
  expect(await (await createLauncher({ transport: "pty", pty })).launch(review)).toBe(review);
  const launcher = await createLauncher({ transport: "app-server", pty });
  expect(await launcher.launch(interactive)).toBe(interactive);

  const log = logger();
  const session = closing(await launcher.launch({ ...review, approvalPolicy: "never", logger: log }));
  expect(log.lines.join()).not.toContain("has no option");
  await session.send("Go");
  expect([session.hasTerminal, (await session.waitForIdle()).text]).toEqual([false, "OK"]);
  expect(() => session.write("y")).toThrow(/has no terminal/);
});

describe("the terminal UI", () => {
  async function launch({ codexHome, cwd }, request) {
    // Always the pinned binary: newer UIs contact the network at start.
    const codexPath = await resolveCodex({ env: { CODEX_PATH: undefined } });
    const launcher = await createLauncher({ transport: "pty", codexPath });
    return closing(await launcher.launch({ kind: "review", codexHome, cwd, ...request }));
  }

  test("takes prompts as text, under the launch's sandbox, and goes idle after a failure too", async () => {
    const made = await home([shell("touch sandboxed"), "First answer", httpError(400), "Three", "Four"], {
      config: { sandbox_mode: "danger-full-access" },
    });
    const { cwd, model } = made;
    const before = configOf(made);
    const session = await launch(made, { prompt: "!touch escaped" });
    for (const prompt of [" /quit", "two\r\nlines\x1b[201~\r!touch escaped", "see @"]) void session.send(prompt);
    await session.waitForIdle();
    expect(model.requests.slice(1).map(({ prompt }) => prompt.replace("\u200b", ""))).toEqual([
      "!touch escaped",
      " /quit",
      "two\nlines[201~\n!touch escaped",
      "see @",
    ]);
    expect(["sandboxed", "escaped"].map((name) => existsSync(join(cwd, name)))).toEqual([false, false]);
    expect(configOf(made)).toBe(before);

    let output = "";
    session.onOutput((data) => (output += data));
    await expect.poll(() => output).toContain("Four");
    session.resize(90, 30);
    session.write("\x04");
    expect(await session.closed).toMatchObject({ code: "process_exited", details: { exitCode: 0 } });
  });

  test("warns once of each option that it cannot honour", async () => {
    const [made, log] = [await home(), logger()];
    const hooks = { required: [], owns: () => true };
    const ignored = { hooks, allowMcpServers: [], passEnv: ["A"], apiKey: "sk-unused", maxTokens: 1, maxSteps: 1 };
    await launch(made, { ...ignored, logger: log });
    await launch(made, { ...ignored, logger: log });
    expect(log.lines.flatMap((line) => /^warn: .*honour (\w+)/.exec(line)?.[1] ?? [])).toEqual(Object.keys(ignored));
  });

  test.each([{ denyRead: ["secret"] }, { readableRoots: [] }])("does not start with %j", async (limits) => {
    const launching = launch(await home(), { sandbox: { mode: "read-only", ...limits } });
    await expect(launching).rejects.toMatchObject({ code: "containment_failed" });
  });

  test("holds a prompt until a failed turn has really ended", async () => {
    const { codexHome, cwd } = await home();
    const rollout = "sessions/2026/01/01/rollout-2026-01-01T00-00-00-01a2-b3c4.jsonl";
    writeFiles(codexHome, { [rollout]: "" });
    // The real UI leaves this gap too, but only for some milliseconds.
    const ui = `#!${process.execPath}
      const { appendFileSync } = require("node:fs");
      const title = (state) => process.stdout.write("\\x1b]0;" + state + " | 01a2-b3...\\x07");
      const record = (type) =>
        appendFileSync(process.env.CODEX_HOME + "/${rollout}", JSON.stringify({ type: "event_msg", payload: { type } }) + "\\n");
      require("node:readline").createInterface({ input: process.stdin }).on("line", () => {
        record("task_started");
        title("Working");
        title("Ready");
        setTimeout(record, 300, "task_complete");
      });
      title("Ready");`;
    const launcher = await createLauncher({ transport: "pty", codexPath: join(folder({ ui }), "ui") });
    const session = closing(await launcher.launch({ kind: "review", codexHome, cwd, prompt: "One" }));
    await session.send("Two");
    await session.waitForIdle();
    const events = readFileSync(join(codexHome, rollout), "utf8").match(/task_\w+/g);
    expect(events).toEqual(["task_started", "task_complete", "task_started", "task_complete"]);
  });

  test("reads what is typed right after a resize", async () => {
    const made = await home(() => "OK");
    const session = await launch(made, { prompt: "Go", requestTimeoutMs: 20_000 });
    const widths = [90, 100, 100, 80, 110];
    for (const columns of widths) {
      await session.waitForIdle();
      session.resize(columns, 30);
      await session.send(`At ${columns}`);
    }
    await session.waitForIdle();
    expect(made.model.requests.slice(1).map(({ prompt }) => prompt)).toEqual(widths.map((columns) => `At ${columns}`));
  });

  test("is busy during a turn, and a stop leaves nothing", async () => {
    const [sleep, held] = [uniqueSleep(), gate()];
    const made = await home([[stall(held.promise), shell(sleep)]]);
    const session = await launch(made, { prompt: "Go", sandbox: "danger-full-access" });
    expect(session.activity).toMatchObject({ turnInFlight: true, stage: "ready" });
    held.open();
    await expect.poll(() => runningWith(sleep)).toContain(sleep);
    await Promise.all([session.waitForIdle(), session.close()]);
    expect([isAlive(session.pid), runningWith(sleep)]).toEqual([false, []]);
  });

  test("does not answer the dialog on hook trust", async () => {
    const made = await home();
    writeFiles(made.codexHome, {
      "hooks.json": '{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"true"}]}]}}',
    });
    const before = configOf(made);
    await expect(launch(made, { prompt: "2", requestTimeoutMs: 3000 })).rejects.toMatchObject({
      code: "terminal_blocked",
    });
    expect([configOf(made), made.model.requests, runningWith(made.cwd)]).toEqual([before, [], []]);
  });
});
