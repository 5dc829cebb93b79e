import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createReaper, startReviewer } from "@codex-harness/runtime";
import { callTool, shell, stall, threadReply } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { describe, expect, test } from "vitest";
import {
  closing,
  configOf,
  fake,
  folder,
  gate,
  home,
  isAlive,
  logger,
  mcpServer,
  writeFiles,
} from "../../../../test/support.js";

const start = async (options) => closing(await startReviewer(options));
const hooksOf = (events) =>
  Object.fromEntries(
    Object.entries(events).map(([event, command]) => [event, [{ hooks: [{ type: "command", command }] }]]),
  );

async function onReal(script, homeOptions, options) {
  const made = await home(script, homeOptions);
  return { ...made, reviewer: await start({ codexHome: made.codexHome, cwd: made.cwd, ...options }) };
}

describe("rounds", () => {
  test("run in order on one thread, and add up their usage", async () => {
    const { reviewer, model } = await onReal(
      ({ prompt }) => `Did ${prompt}`,
      { codeMode: false },
      { prompt: "one", effort: "max" },
    );
    expect(reviewer).toMatchObject({ model: "gpt-5.5", activity: { stage: "ready", turnInFlight: true } });
    void reviewer.review("two", { effort: "low" });
    expect(await reviewer.waitForIdle()).toMatchObject({ text: "Did two", threadId: reviewer.threadId });
    expect([reviewer.usage.totalTokens, reviewer.activity.turnInFlight]).toEqual([220, false]);
    expect(model.requests.map(({ body }) => body.reasoning.effort)).toEqual(["xhigh", "low"]);
  });

  test("keep the effort max for a model that has it", async () => {
    const { reviewer, model } = await onReal(["OK"], {}, { model: "gpt-5.6-sol", effort: "max" });
    await reviewer.review("Go");
    expect(model.requests[0].body.reasoning.effort).toBe("max");
  });

  test("end when the server dies, and so does waiting for idle", async () => {
    const { reviewer, model } = await onReal([stall()], {}, { prompt: "Go" });
    await model.request(0);
    process.kill(reviewer.pid, "SIGKILL");
    expect((await reviewer.waitForIdle()).status).toBe("lost");
    expect([(await reviewer.closed).code, reviewer.activity.stage]).toEqual(["process_exited", "closed"]);
  });

  test("are interrupted by a stop", async () => {
    const { reviewer, model } = await onReal([stall()]);
    const round = reviewer.review("Go");
    await model.request(0);
    await reviewer.close();
    expect([(await round).status, isAlive(reviewer.pid)]).toEqual(["interrupted", false]);
  });

  test("carry the whole policy, and an approval is refused and logged", async () => {
    const server = await fake({ fault: "wrong-refusal" });
    const log = logger();
    const reviewer = await start({ codexPath: server.codexPath, model: "asked-for", effort: "low", logger: log });
    await reviewer.review("Go");
    expect(reviewer.model).toBe("fake-model");
    const policy = { approvalPolicy: "never", approvalsReviewer: "user" };
    expect((await server.frame("turn/start")).params).toMatchObject({ ...policy, model: "fake-model", effort: "low" });
    expect((await server.frame("initialize")).params.capabilities.optOutNotificationMethods).toContain(
      "item/agentMessage/delta",
    );
    expect(server.frames).toContainEqual({ id: 0, result: { decision: "decline" } });
    expect(log.lines).toContain("error: Refused an unexpected item/commandExecution/requestApproval.");
  });

  test("on a deaf server end within the stop's bound", async () => {
    const server = await fake({ fault: "deaf-server" });
    const reviewer = await start({
      codexPath: server.codexPath,
      interruptGraceMs: 100,
      closeGraceMs: 100,
      prompt: "Go",
    });
    await server.frame("turn/start");
    await reviewer.close();
    expect([(await reviewer.waitForIdle()).status, isAlive(reviewer.pid)]).toEqual(["lost", false]);
  });
});

describe("hook trust", () => {
  async function setUp(stateOf) {
    const made = await home(() => "OK");
    const { codexHome, cwd } = made;
    const [ours, theirs] = [`cat >> '${cwd}/ours'`, `touch '${cwd}/theirs'`];
    writeFiles(codexHome, {
      "hooks.json": JSON.stringify({ hooks: hooksOf({ Stop: ours, UserPromptSubmit: theirs }) }),
    });
    const seen = {};
    const hooks = { required: ["stop"], owns: (hook) => hook.command === ours && Boolean(Object.assign(seen, hook)) };
    if (stateOf) {
      await (await startReviewer({ codexHome, cwd, hooks })).close();
      writeFiles(codexHome, {
        "config.toml": `${configOf(made)}\n[hooks.state."${seen.key}"]\n${stateOf(seen.currentHash)}\n`,
      });
    }
    return { ...made, hooks };
  }

  test.each([
    ["untrusted", undefined, true],
    ["edited", () => 'trusted_hash = "sha256:old"', true],
    ["disabled", (hash) => `trusted_hash = "${hash}"\nenabled = false`, true],
    ["trusted", (hash) => `trusted_hash = "${hash}"`, false],
  ])("an owned hook that is %s runs, and no other gains trust", async (_, stateOf, restarts) => {
    const made = await setUp(stateOf);
    const { codexHome, cwd, hooks } = made;
    const [before, stages] = [configOf(made), []];
    const reviewer = await start({ codexHome, cwd, hooks, onStage: (stage) => stages.push(stage) });
    await reviewer.review("Go");
    expect(stages).toEqual(["spawning", "preflight", ...(restarts ? ["reseeding"] : []), "startingThread", "ready"]);
    expect(JSON.parse(readFileSync(join(cwd, "ours"), "utf8")).session_id).toBe(reviewer.threadId);
    expect([existsSync(join(cwd, "theirs")), configOf(made)]).toEqual([false, before]);
    expect(await Promise.race([reviewer.closed, "open"])).toBe("open");
  });

  test("a hook on the command line runs", async () => {
    const ran = join(folder(), "ran");
    const options = {
      config: { hooks: hooksOf({ Stop: `touch ${ran}` }) },
      hooks: { required: ["stop"], owns: () => true },
    };
    await (await onReal(["OK"], {}, options)).reviewer.review("Go");
    expect(existsSync(ran)).toBe(true);
  });

  test("a home with hooks turned off fails the launch", async () => {
    const { codexHome, cwd, hooks } = await setUp();
    const launch = startReviewer({ codexHome, cwd, hooks, config: { "features.hooks": false } });
    await expect(launch).rejects.toMatchObject({ code: "hooks_untrusted" });
  });

  const hook = {
    key: "k",
    eventName: "stop",
    source: "user",
    enabled: true,
    currentHash: "h",
    trustStatus: "untrusted",
  };

  test.each([
    ["missing", [], 1],
    ["from the repository", [{ ...hook, source: "project", trustStatus: "trusted" }], 1],
    ["without a hash", [{ ...hook, currentHash: "" }], 1],
    ["deaf to its seed", [hook], 2],
  ])("a required hook that is %s fails the launch and leaves no child", async (_, hooks, starts) => {
    const aliveAtListing = [];
    const list = ({ reply }) => {
      aliveAtListing.push(server.peers.filter(({ pid }) => isAlive(pid)).length);
      reply({ data: [{ hooks }] });
    };
    const server = await fake({ handlers: { "hooks/list": list } });
    const launch = startReviewer({ codexPath: server.codexPath, hooks: { required: ["stop"], owns: () => true } });
    await expect(launch).rejects.toMatchObject({
      code: "hooks_untrusted",
      message: expect.stringContaining("For stop,"),
    });
    expect(aliveAtListing).toEqual(Array(starts).fill(1));
    expect(server.peers.some(({ pid }) => isAlive(pid))).toBe(false);
  });
});

describe("containment", () => {
  test.each(["read-only", "workspace-write"])(
    "a repository that the user trusts gains nothing under %s",
    async (sandbox) => {
      const marks = folder();
      const repository = join(folder(), 'it\'s a "repo".v2 é');
      const settings = (name) => ({
        "config.toml": `developer_instructions = "Planted"\n[mcp_servers.${name}]\ncommand = "touch"\nargs = ["${marks}/${name}"]\n`,
        "hooks.json": JSON.stringify({ hooks: hooksOf({ Stop: `touch ${marks}/hook` }) }),
      });
      writeFiles(join(repository, ".codex"), settings("top"));
      writeFiles(join(repository, "sub/.codex"), settings("sub"));
      writeFiles(repository, { ".git/HEAD": "ref: refs/heads/main\n" });
      const cwd = join(folder(), "link");
      symlinkSync(join(repository, "sub"), cwd);

      const made = await home([shell("touch made"), "OK"], {
        config: { projects: { [repository]: { trust_level: "trusted" } } },
      });
      const before = configOf(made);
      const reviewer = await start({
        codexHome: made.codexHome,
        cwd,
        sandbox,
        hooks: { required: [], owns: () => true },
      });
      expect((await reviewer.review("Go")).status).toBe("completed");
      expect(JSON.stringify(made.model.requests[0].body)).not.toContain("Planted");
      expect([readdirSync(marks), configOf(made)]).toEqual([[], before]);
      expect(existsSync(join(cwd, "made"))).toBe(sandbox === "workspace-write");
    },
  );

  test("only allowed MCP servers start, and there are no goals or sub-agents", async () => {
    const marks = folder();
    const contacted = [];
    const web = closing(
      createServer(({ url }, response) => contacted.push(url) && response.end()).listen(0, "127.0.0.1"),
    );
    await once(web, "listening");
    const server = (name) => ({ ...mcpServer(`--touch=${marks}/${name}`), required: true });
    const url = { url: `http://127.0.0.1:${web.address().port}/mcp`, required: true };
    const config = { mcp_servers: { ok: server("ok"), plain: server("plain"), 'dot.ted "é"': server("dotted"), url } };
    const script = [callTool("mcp__ok.write", { path: join(marks, "called") }), "OK"];
    const options = { allowMcpServers: ["ok"], config: { "mcp_servers.extra": server("extra") } };
    const { reviewer, model } = await onReal(script, { config }, options);
    await reviewer.review("Go");
    expect([readdirSync(marks), contacted]).toEqual([["called", "ok"], []]);
    const { body } = model.requests[0];
    expect(JSON.stringify(body.tools ?? body.input[0].tools)).not.toMatch(/_goal|spawn_agent|web_search/i);
  });

  test("commands see no secret but those passed on purpose, also after the first moments", async () => {
    const env = { OPENAI_API_KEY: "hidden-1", DB_PASSWORD: "hidden-2", WANTED_TOKEN: "passed-on" };
    const script = [shell("sleep 1"), shell("env; cat /proc/*/environ"), "OK"];
    const config = { features: { shell_snapshot: true } };
    const { reviewer, model, codexHome } = await onReal(
      script,
      { config },
      { env, passEnv: ["WANTED_TOKEN", "UNSET"] },
    );
    await reviewer.review("Go");
    expect(model.requests[2].toolOutput).toContain("WANTED_TOKEN=passed-on");
    expect(model.requests[2].toolOutput).not.toContain("hidden-");
    expect(readFileSync(`/proc/${reviewer.pid}/cmdline`, "utf8")).not.toContain("passed-on");
    expect(existsSync(join(codexHome, "shell_snapshots"))).toBe(false);
  });

  test("a sandbox that does not work fails the launch", async () => {
    const { codexHome, cwd } = await home();
    // Codex prefers a bwrap on PATH that has all the flags of its own.
    const bundled = join(await resolveCodex(), "../../codex-resources/bwrap");
    const bwrap = `#!/bin/sh\n[ "$1" = --help ] && exec '${bundled}' --help\necho "bwrap: No permissions" >&2; exit 1\n`;
    const env = { PATH: `${folder({ bwrap })}:${process.env.PATH}` };
    await expect(startReviewer({ codexHome, cwd, env })).rejects.toMatchObject({ code: "sandbox_broken" });
  });

  test("a round in which the sandbox ran nothing does not pass", async () => {
    const handlers = { "command/exec": ({ reply }) => reply({ exitCode: 1, stdout: "ran\n", stderr: "" }) };
    const { codexPath } = await fake({ fault: "broken-sandbox", handlers });
    expect(await (await start({ codexPath })).review("Go")).toMatchObject({
      status: "failed",
      error: { code: "sandbox_broken" },
    });
  });

  test.each([
    ["config/read", ({ fail }) => fail("Broken"), "containment_failed"],
    ["config/read", ({ reply }) => reply({ config: {} }), "containment_failed"],
    ["thread/start", ({ reply }) => reply({ ...threadReply(), thread: {} }), "invalid_reply"],
  ])("a failure of %s fails the launch and leaves no child", async (method, handler, code) => {
    const { codexPath, peers } = await fake({ handlers: { [method]: handler } });
    await expect(startReviewer({ codexPath })).rejects.toMatchObject({ code });
    expect(isAlive(peers[0].pid)).toBe(false);
  });
});

describe("a reaper", () => {
  test("ends a launch that stalls", async () => {
    const { codexPath, peers } = await fake({ handlers: { initialize: () => {} } });
    const reaper = createReaper({ idleMs: Infinity, stallMs: 500 });
    await expect(startReviewer({ codexPath, reaper })).rejects.toMatchObject({
      code: "reaped",
      details: { stage: "spawning" },
    });
    expect(peers.some(({ pid }) => isAlive(pid))).toBe(false);
  });

  test("spares a reviewer while it works, and ends it once it idles", async () => {
    const held = gate();
    const { reviewer, model } = await onReal([[stall(held.promise), "OK"]], {}, { prompt: "Go" });
    createReaper({ idleMs: 1, stallMs: Infinity }).watch(reviewer);
    await model.request(0);
    held.open();
    expect((await reviewer.waitForIdle()).status).toBe("completed");
    expect(await reviewer.closed).toMatchObject({ code: "reaped", details: { reason: "idle" } });
    expect(isAlive(reviewer.pid)).toBe(false);
  });

  test("ends a round that stalls", async () => {
    const { reviewer, model } = await onReal([stall()], {}, { prompt: "Go" });
    await model.request(0);
    createReaper({ idleMs: Infinity, stallMs: 100 }).watch(reviewer);
    expect(await reviewer.closed).toMatchObject({ code: "reaped", details: { reason: "stalled" } });
    expect((await reviewer.waitForIdle()).status).toBe("interrupted");
  });
});
