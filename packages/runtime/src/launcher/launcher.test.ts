import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { connect, createLauncher } from "@codex-harness/runtime";
import { httpError, shell, stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { plantedHost, skill } from "../../../../test/planted.js";
import {
  closing,
  codexVersion,
  configOf,
  folder,
  gate,
  home,
  isAlive,
  MODEL,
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

  const session = closing(await launcher.launch({ ...review, approvalPolicy: "never" }));
  await session.send("Go");
  expect([session.hasTerminal, (await session.waitForIdle()).text]).toEqual([false, "OK"]);
  expect(() => session.write("y")).toThrow(/has no terminal/);
});

describe("the terminal UI", () => {
  async function launch({ codexHome, cwd }, request) {
    // Newer UIs fetch announcements at start. This proxy keeps that on the machine.
    const proxy = closing(createServer((socket) => socket.destroy()));
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${proxy.address().port}`;
    const env = { HTTPS_PROXY: url, https_proxy: url, NO_PROXY: undefined, no_proxy: undefined };
    const launcher = await createLauncher({ transport: "pty" });
    return closing(
      await launcher.launch({ kind: "review", codexHome, cwd, ...request, env: { ...env, ...request?.env } }),
    );
  }

  // Newer UIs also ask the model for a title, at a time of their own.
  const asksForTitle = ({ body }) => Boolean(body.text?.format?.schema?.properties?.title);
  const inTurns = (replies) => (request) => (asksForTitle(request) ? '{"title":"Test"}' : replies.shift());
  const promptsOf = (model) => model.requests.filter((request) => !asksForTitle(request)).map(({ prompt }) => prompt);
  const profilesOf = ({ codexHome }) => readdirSync(codexHome).filter((name) => name.endsWith(".config.toml"));

  test("takes prompts as text, under the launch's sandbox, and goes idle after a failure too", async () => {
    const made = await home(inTurns([shell("touch sandboxed"), "First answer", httpError(400), "Three", "Four"]), {
      config: { sandbox_mode: "danger-full-access" },
    });
    const { cwd, model } = made;
    const before = configOf(made);
    const session = await launch(made, { prompt: "!touch escaped" });
    for (const prompt of [" /quit", "two\r\nlines\x1b[201~\r!touch escaped", "see @"]) void session.send(prompt);
    await session.waitForIdle();
    expect(
      promptsOf(model)
        .slice(1)
        .map((prompt) => prompt.replace("\u200b", "")),
    ).toEqual(["!touch escaped", " /quit", "two\nlines[201~\n!touch escaped", "see @"]);
    expect(["sandboxed", "escaped"].map((name) => existsSync(join(cwd, name)))).toEqual([false, false]);
    expect(configOf(made)).toBe(before);

    let output = "";
    session.onOutput((data) => (output += data));
    await expect.poll(() => output).toContain("Four");
    session.resize(90, 30);
    session.write("\x04");
    expect(await session.closed).toMatchObject({ code: "process_exited", details: { exitCode: 0 } });
  });

  test("runs on the binary under test and the home's model, distrusts the folder, and saves nothing", async () => {
    const made = await home(() => "OK");
    writeFiles(made.cwd, { ".git/HEAD": "", ".codex/config.toml": 'developer_instructions = "From the checkout"' });
    const before = configOf(made);
    const session = await launch(made, { prompt: "Go" });
    await session.waitForIdle();
    const { body, headers } = await made.model.request(({ prompt }) => prompt === "Go");
    expect(headers["user-agent"]).toContain(`/${await codexVersion()} `);
    expect(body.model).toEqual(MODEL);
    expect(JSON.stringify(body)).not.toContain("From the checkout");
    expect(profilesOf(made)).toEqual([]);

    // The UI saves this choice at once.
    session.write("\x1b[200~/statusline\x1b[201~\r");
    let output = "";
    session.onOutput((data) => (output += data));
    await expect.poll(() => output).toMatch(/Configure.+Status.+Line/i);
    session.write("\r");
    await expect.poll(() => profilesOf(made)).toHaveLength(1);
    await session.close();
    expect({ config: configOf(made), profiles: profilesOf(made) }).toEqual({ config: before, profiles: [] });
  });

  test("runs a hook that the home trusts, once", async () => {
    const made = await home(() => "OK");
    const { codexHome, cwd } = made;
    const marks = join(codexHome, "marks");
    const hook = { type: "command", command: `cat >> ${marks}` };
    writeFiles(codexHome, { "hooks.json": JSON.stringify({ hooks: { UserPromptSubmit: [{ hooks: [hook] }] } }) });
    const codex = closing(await connect({ codexHome }));
    const [{ key, currentHash }] = (await codex.request("hooks/list", { cwds: [cwd] })).data[0].hooks;
    await codex.close();
    const trust = `[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "${currentHash}"\n`;
    writeFiles(codexHome, { "config.toml": `${configOf(made)}\n${trust}` });
    await (await launch(made, { prompt: "Go" })).waitForIdle();
    expect(readFileSync(marks, "utf8").match(/"prompt":"Go"/g)).toHaveLength(1);
  });

  test.each([
    ["Open restricted", "ready"],
    ["Trust and continue", "terminal_blocked"],
  ])("at a folder dialog that offers %j and loses the first key, ends up %s", async (choice, expected) => {
    const ui = `#!${process.execPath}
      let keys = 0;
      require("node:readline").createInterface({ input: process.stdin }).on("line", () => {
        if (++keys === 2) process.stdout.write("\\x1b]0;Ready | 01a2\\x07");
      });
      process.stdout.write("Folder access › 1. ${choice} 2. Quit enter continue · esc quit");`;
    const request = {
      kind: "interactive",
      isolate: false,
      codexPath: join(folder({ ui }), "ui"),
      requestTimeoutMs: expected === "ready" ? 30_000 : 2000,
    };
    const ended = await launch(await home(), request).then(
      ({ activity }) => activity.stage,
      ({ code }) => code,
    );
    expect(ended).toBe(expected);
  });

  test("refuses each option that it cannot honour", async () => {
    const made = await home();
    const hooks = { required: [], owns: () => true };
    for (const [name, value] of Object.entries({
      hooks,
      apiKey: "sk-unused",
      maxTokens: 1,
      timeoutMs: 1,
      ephemeral: true,
    })) {
      await expect(launch(made, { [name]: value })).rejects.toThrow(`cannot honour ${name}`);
    }
  });

  test("confines a review, and keeps the secrets in config off its command line", async () => {
    const replies = [];
    const made = await plantedHost(inTurns(replies));
    const { project: cwd, codexHome, hunt, model, leaked } = made;
    writeFiles(cwd, { "AGENTS.md": "From the checkout", ".agents/skills/a/SKILL.md": skill("a", "From the checkout") });
    replies.push(hunt, shell("touch written"), "Done");
    const config = { "model_providers.scripted.http_headers": { "x-key": "secret-of-the-provider" } };
    const session = await launch(
      { codexHome, cwd },
      { env: made.env, config, sandbox: "workspace-write", prompt: "Use a" },
    );
    await session.waitForIdle();
    const { toolOutput, headers } = await model.request((request) => request.toolOutput);
    expect(toolOutput).toMatch(/OWN.*First commit/s);
    expect(JSON.stringify(model.requests.map(({ body }) => body))).not.toContain("From the checkout");
    expect({
      leaked: leaked(),
      key: headers["x-key"],
      shown: runningWith("secret-of-the-provider"),
      written: existsSync(join(cwd, "written")),
    }).toEqual({ leaked: [], key: "secret-of-the-provider", shown: [], written: true });
    await session.close();
    expect({ profiles: profilesOf(made), temp: readdirSync(join(codexHome, ".harness-tmp")) }).toEqual({
      profiles: [],
      temp: [],
    });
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
    const launcher = await createLauncher({
      transport: "pty",
      codexPath: join(folder({ ui }), "ui"),
    });
    const session = closing(
      await launcher.launch({ kind: "interactive", isolate: false, codexHome, cwd, prompt: "One" }),
    );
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
    expect(promptsOf(made.model).slice(1)).toEqual(widths.map((columns) => `At ${columns}`));
  });

  test("is busy during a turn, and a stop leaves nothing", async () => {
    const [sleep, held] = [uniqueSleep(), gate()];
    const made = await home(inTurns([[stall(held.promise), shell(sleep)]]));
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
    await expect(launch(made, { prompt: "2", requestTimeoutMs: 8000 })).rejects.toMatchObject({
      code: "terminal_blocked",
      message: expect.stringMatching(/hooks/i),
    });
    expect([configOf(made), made.model.requests, runningWith(made.cwd)]).toEqual([before, [], []]);
  });
});
