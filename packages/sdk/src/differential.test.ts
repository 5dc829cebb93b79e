import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, parse } from "node:path";
import { callTool, httpError, outputItem, patch, say, shell, stall, think, usage } from "@codex-harness/testing";
import { expect, test } from "vitest";
import {
  codexVersion,
  configOf,
  mcpServer,
  PIXEL,
  rolloutsOf,
  runningWith,
  spawnAgent,
  uniqueSleep,
  writeFiles,
} from "../../../test/support.js";
import { compare, errorOf, eventsOf } from "./both.fixture.js";
import { execHas } from "./versions.js";

// Codex takes another path for a command that ends at once. The pause keeps both runs on the same one.
const command = (text) => shell(`sleep 0.2; ${text}`);
const ALWAYS = () => "Done";
const WRITABLE = { sandboxMode: "workspace-write" };
const itemTypes = (events) => [...new Set(events.flatMap(({ item }) => item?.type ?? []))];
const hasPrograms = execHas("cyberAccessProgram", await codexVersion());

test("results, ids and usage over three turns, the last on another Codex object", async () => {
  const script = [[think("Hm"), say("Looking", { phase: "commentary" }), say("One"), usage(120, 7)], "Two", "Three"];
  const { result } = await compare(script, async ({ start, resume }) => {
    const thread = start();
    const idBefore = thread.id;
    const turns = [await thread.run("First"), await thread.run("Second"), await resume(thread.id).run("Third")];
    return { idBefore, id: thread.id, turns };
  });
  expect(result.turns.map((turn) => turn.usage.input_tokens)).toEqual([120, 220, 320]);
});

test("the events of commands, patches, plans, searches and MCP calls", async () => {
  const plan = (status) => callTool("update_plan", { plan: [{ step: "Work", status }] });
  const search = { type: "web_search_call", id: "ws_1", status: "completed", action: { type: "search", query: "q" } };
  const script = [
    plan("in_progress"),
    command("echo out; exit 3"),
    patch({ "new.txt": "text" }),
    callTool("mcp__files.write", { path: "/dev/null" }),
    plan("completed"),
    [outputItem(search), say("Done")],
  ];
  const files = { ...mcpServer(), required: true, default_tools_approval_mode: "approve" };
  const config = { mcp_servers: { files }, tools: { update_plan: { enabled: true } } };
  const { result } = await compare(script, ({ start }) => eventsOf(start(WRITABLE), "Work"), { config });
  expect(itemTypes(result)).toEqual([
    "todo_list",
    "command_execution",
    "file_change",
    "mcp_tool_call",
    "web_search",
    "agent_message",
  ]);
});

test("the default model, which calls tools from scripts", async () => {
  const program = async ({ start }) => {
    const thread = start();
    return [await thread.run("Work"), await thread.run("More")];
  };
  const { result } = await compare([command("echo out"), "Done", "Again"], program, { codeMode: true });
  expect(result[0].items[0].aggregated_output).toBe("out\n");
});

test("a command that is still running ends with its turn", async () => {
  const sleep = uniqueSleep();
  const script = [callTool("exec_command", { cmd: sleep, yield_time_ms: 250 }), "Left it", "Again"];
  await compare(script, async ({ start }) => {
    const thread = start();
    return [await eventsOf(thread, "Work"), await eventsOf(thread, "More")];
  });
  await expect.poll(() => runningWith(sleep)).toEqual([]);
});

test("the events of starting a sub-agent", async () => {
  const script = ({ prompt, toolOutput }) =>
    prompt === "Child" ? stall() : toolOutput ? "Done" : spawnAgent("Child", false);
  const { result } = await compare(
    script,
    async ({ start, model }) => {
      const events = await eventsOf(start(), "Delegate");
      // The sub-agent has a random name, and its request races with its parent's.
      model.requests.length = 1;
      return events.map((event) =>
        event.item?.agents_states
          ? { ...event, item: { ...event.item, agents_states: Object.keys(event.item.agents_states) } }
          : event,
      );
    },
    { codeMode: false },
  );
  expect(itemTypes(result)).toContain("collab_tool_call");
});

test("a request to leave the sandbox is not granted", async () => {
  const script = [shell("touch made", { escalate: true }), "Refused"];
  const { result } = await compare(script, async ({ start, cwd }) => {
    const events = await eventsOf(start({ approvalPolicy: "on-request" }), "Write");
    return { events, made: existsSync(join(cwd, "made")) };
  });
  expect(result.made).toBe(false);
});

test("warnings come as items in every turn", async () => {
  const { result } = await compare(ALWAYS, async ({ start }) => {
    const thread = start({ model: "unheard-of" }, { config: { features: { web_search_request: true } } });
    return [await eventsOf(thread, "One"), await eventsOf(thread, "Two")];
  });
  expect(itemTypes(result[1])).toContain("error");
});

test("text parts, an image and a schema that strict mode would refuse", async () => {
  const outputSchema = { type: "object", properties: { a: { type: "string" } } };
  const { requests } = await compare(["Not JSON", "Plain"], async ({ start, cwd }) => {
    const path = join(cwd, "pixel.png");
    writeFileSync(path, Buffer.from(PIXEL, "base64"));
    const input = [
      { type: "text", text: "One" },
      { type: "local_image", path },
      { type: "text", text: "Two" },
    ];
    const thread = start();
    return [await thread.run(input, { outputSchema }), await thread.run("No schema")];
  });
  expect(requests[0].text.format.schema).toEqual(outputSchema);
});

test.each([
  { model: "gpt-5.4", modelReasoningEffort: "high", webSearchMode: "live", webSearchEnabled: false },
  { webSearchEnabled: false, approvalPolicy: "on-request" },
  { sandboxMode: "danger-full-access" },
  { ...WRITABLE, networkAccessEnabled: true, additionalDirectories: ["../extra"] },
])("the thread options %j", async (options) => {
  await compare(ALWAYS, ({ start, cwd }) => {
    mkdirSync(join(cwd, "../extra"));
    return start(options).run("Hello");
  });
});

test.each([
  { sandbox_mode: "workspace-write", sandbox_workspace_write: { network_access: true, writable_roots: ["/var/tmp"] } },
  {
    sandbox_mode: "workspace-write",
    sandbox_workspace_write: { exclude_slash_tmp: true, exclude_tmpdir_env_var: true },
  },
  { default_permissions: ":workspace" },
  { approvals_reviewer: "auto_review", approval_policy: "on-request" },
])("the home's settings %j", async (config) => {
  await compare(ALWAYS, ({ start }) => start().run("Hello"), { config });
});

test("a trusted project is writable, and has its own settings and instructions", async () => {
  const { requests } = await compare(ALWAYS, ({ start, cwd }) => {
    writeFiles(cwd, { ".codex/config.toml": 'developer_instructions = "Of the project"', "AGENTS.md": "Be kind" });
    return start({}, { config: { projects: { [cwd]: { trust_level: "trusted" } } } }).run("Hello");
  });
  expect(JSON.stringify(requests)).toMatch(/Of the project.*Be kind/);
});

test("config and configOverrides, in their order and with awkward text", async () => {
  const text = 'A "quote", a \\ and\nmodel = "other"';
  const config = {
    developer_instructions: text,
    model_verbosity: "low",
    "model_providers.scripted": { stream_max_retries: 1 },
  };
  const configOverrides = ["model_verbosity=high", 'model_reasoning_effort = "low"', "model=gpt-5.4"];
  const { requests } = await compare(ALWAYS, ({ start }) =>
    start({ modelReasoningEffort: "high" }, { config, configOverrides }).run("Hello"),
  );
  expect(requests[0]).toMatchObject({ model: "gpt-5.4", reasoning: { effort: "high" } });
});

test("relative files in config start from the working directory", async () => {
  const config = { model_instructions_file: "own.md", experimental_compact_prompt_file: "./own.md" };
  const { requests } = await compare(ALWAYS, ({ start, cwd }) => {
    writeFiles(cwd, { "own.md": "Of this folder" });
    return start({}, { config }).run("Hello");
  });
  expect(JSON.stringify(requests)).toContain("Of this folder");
});

test("a config that becomes stricter holds from the next turn, unless Codex keeps the thread's permissions", async () => {
  const program = async ({ start, cwd, codexHome }) => {
    const thread = start();
    await thread.run("One");
    writeFiles(codexHome, { "config.toml": configOf({ codexHome }).replace("danger-full-access", "read-only") });
    await thread.run("Two");
    return existsSync(join(cwd, "made"));
  };
  const config = { sandbox_mode: "danger-full-access" };
  expect((await compare(["Done", command("touch made"), "Done"], program, { config })).result).toBe(
    execHas("storedPermissions", await codexVersion()),
  );
});

test("errors have the words that programs match on, also when Codex exits before it has read a long prompt", async () => {
  await compare(ALWAYS, async ({ start, resume, cwd }) => {
    const outside = start({ workingDirectory: parse(cwd).root }).run("Hello");
    await expect(outside).rejects.toThrow("Not inside a trusted directory and --skip-git-repo-check was not specified");
    await expect(resume("01900000-0000-7000-8000-000000000000").run("Hello")).rejects.toThrow("no rollout found");
    await expect(start({ sandboxMode: "open" }).run("long ".repeat(200_000))).rejects.toThrow("open");
  });
});

test("env replaces the environment", async () => {
  const script = [command('echo "$GIVEN/$VITEST"'), "Done"];
  const { result } = await compare(script, ({ start, options }) =>
    start({}, { env: { ...options.env, GIVEN: "given" } }).run("Hello"),
  );
  expect(result.items[0].aggregated_output).toBe("given/\n");
});

test("apiKey and baseUrl", async () => {
  const program = ({ start, model }) => start({}, { apiKey: "sk-scripted-key", baseUrl: model.url }).run("Hello");
  const { requests } = await compare(ALWAYS, program, { builtInProvider: true });
  expect(requests[0].authorization).toBe("Bearer sk-scripted-key");
});

test("a thread goes back and forth between different options", async () => {
  await compare(ALWAYS, async ({ start, resume }) => {
    const thread = start({ modelReasoningEffort: "high", model: "gpt-5.4" });
    return [
      await thread.run("One"),
      await resume(thread.id, {}, { config: { model_verbosity: "high" } }).run("Two"),
      await thread.run("Three"),
      await resume(thread.id, { sandboxMode: "danger-full-access" }).run("Four"),
    ];
  });
});

test("a failed turn throws or streams the same, and the thread goes on", async () => {
  const { result } = await compare([httpError(400), httpError(400), "Better"], async ({ start }) => {
    const thread = start();
    const { name, message } = await errorOf(thread.run("One"));
    const events = [];
    const read = async () => {
      for await (const event of (await thread.runStreamed("Two")).events) events.push(event);
    };
    await errorOf(read());
    return { name, message, events, next: await thread.run("Three") };
  });
  expect(result.events.at(-1).type).toBe("turn.failed");
});

test("a retry is an error event", async () => {
  const script = [[say("Half"), httpError(500)], "Whole"];
  const { result } = await compare(script, ({ start }) => eventsOf(start(), "Hello"), {
    provider: { stream_max_retries: 1 },
  });
  expect(result.map(({ type }) => type)).toContain("error");
});

test("an abort, before the turn and in it", async () => {
  const { result } = await compare([stall()], async ({ start, model }) => {
    const controller = new AbortController();
    void model.request(0).then(() => controller.abort("enough"));
    const errors = [
      await errorOf(start().run("One", { signal: controller.signal })),
      await errorOf(start().run("Two", { signal: controller.signal })),
    ];
    return errors.map(({ name, code, message, cause }) => ({ name, code, message, cause }));
  });
  expect(result[0].name).toBe("AbortError");
});

test("both refuse the same mistakes before the model is asked", async () => {
  const { requests } = await compare(ALWAYS, async ({ start, resume, cwd }) => {
    const mistakes = [
      () => start({ workingDirectory: parse(cwd).root }).run("Outside git"),
      () => start({ workingDirectory: join(cwd, "missing") }).run("No folder"),
      () => start({ sandboxMode: "open" }).run("No such sandbox"),
      () => start().run(""),
      () => start().run("A list for a schema", { outputSchema: [] }),
      () => start({}, { config: { model: null } }).run("Null"),
      () => start({}, { configOverrides: ["model"] }).run("No value"),
      () => start({ modelReasoningEffort: "low", webSearchMode: "always" }).run("No such search"),
      () => resume("01900000-0000-7000-8000-000000000000").run("No such thread"),
    ];
    for (const mistake of mistakes) await expect(mistake(), String(mistake)).rejects.toThrow();
  });
  expect(requests).toEqual([]);
});

test("both refuse to run without rules that do not parse", async () => {
  const { requests } = await compare(ALWAYS, async ({ start, codexHome }) => {
    writeFiles(codexHome, { "rules/broken.rules": "prefix_rule(" });
    await expect(start().run("Hello")).rejects.toThrow("broken.rules");
  });
  expect(requests).toEqual([]);
});

test("threadSource and cyberAccessProgram, which both refuse on a Codex that lacks the latter", async () => {
  const program = async ({ start, codexHome }) => {
    const thread = start({ threadSource: "nightly" }, { apiKey: "sk-scripted-key" });
    const turn = thread.run("Hello", { cyberAccessProgram: "daybreak_blue" });
    if (!hasPrograms) return (await errorOf(turn)) instanceof Error;
    await turn;
    return Object.values(rolloutsOf(codexHome))[0].includes('"thread_source":"nightly"');
  };
  expect((await compare(ALWAYS, program, { builtInProvider: true })).result).toBe(true);
});
