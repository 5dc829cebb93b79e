// A server that has run for long is no worse than a new one.
import { once } from "node:events";
import { readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { connect, createPool } from "@codex-harness/runtime";
import { callTool, shell, stall } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { expect, onTestFinished, test } from "vitest";
import {
  closing,
  codexVersion,
  folder,
  gate,
  home,
  mcpServer,
  realThread,
  rolloutsOf,
  writeFiles,
} from "../../../../test/support.js";

const logIn = (codexHome, key) => writeFiles(codexHome, { "auth.json": JSON.stringify({ OPENAI_API_KEY: key }) });

test("after a new login, work goes to a new server, and the old one ends with its last turn", async () => {
  const [held, asked] = [gate(), gate()];
  const script = ({ prompt, headers }) => {
    if (prompt === "Slow") asked.open();
    return [...(prompt === "Slow" ? [stall(held.promise)] : []), headers.authorization];
  };
  const { codexHome, cwd } = await home(script, { builtInProvider: true });
  logIn(codexHome, "sk-made-up-old");
  const pool = closing(createPool({ connect: (signal) => connect({ codexHome, signal }) }));
  const [first, busy] = [await pool.lease("a"), await pool.lease("b")];
  const thread = await first.codex.startThread({ cwd });
  await thread.send("Hi").outcome;
  const slow = (await busy.codex.startThread({ cwd })).send("Slow");
  await asked.promise;
  for (const lease of [first, busy]) lease.release();

  logIn(codexHome, "sk-made-up-newer");
  using next = await pool.lease("a");
  const { text } = await (await next.codex.resumeThread(thread.id)).send("Hi").outcome;
  const { data: loaded } = await first.codex.request("thread/loaded/list", {});
  expect({ text, isInBoth: loaded.includes(thread.id) }).toEqual({ text: "Bearer sk-made-up-newer", isInBoth: false });
  held.open();
  expect(await slow.outcome).toMatchObject({ status: "completed", text: "Bearer sk-made-up-old" });
  await first.codex.closed;
});

test("a tidied home fails the turn that can run nothing, and that or another binary retires the server", async () => {
  const { codexHome, cwd } = await home(
    ({ prompt, toolOutput }) => toolOutput ?? (prompt === "Run" ? shell("echo ran") : "Hello"),
  );
  const codexPath = join(folder(), "codex");
  symlinkSync(await resolveCodex(), codexPath);
  // Codex keeps no helper in a home that lies in its temporary folder.
  const env = { TMPDIR: folder() };
  const pool = closing(createPool({ connect: (signal) => connect({ codexHome, codexPath, env, signal }) }));
  const current = async () => {
    using lease = await pool.lease("a");
    return lease.codex;
  };
  const tidy = () => rmSync(join(codexHome, "tmp"), { recursive: true });
  const first = await current();
  const thread = await first.startThread({ cwd, isolate: false });
  expect((await current()).pid).toBe(first.pid);
  tidy();
  expect((await thread.send("Hi").outcome).status).toBe("completed");
  expect(await thread.send("Run").outcome).toMatchObject({ status: "failed", error: { code: "sandbox_broken" } });

  await current();
  tidy();
  const resumed = await (await current()).resumeThread(thread.id, { isolate: false });
  expect(await resumed.send("Run").outcome).toMatchObject({
    status: "completed",
    text: expect.stringContaining("ran"),
  });
  rmSync(codexPath);
  await expect(current()).rejects.toMatchObject({ code: "binary_not_found" });
});

test("an MCP server that is slow to start is waited for, and one that crashed is back, behind its guard", async () => {
  const [path, judged] = [join(folder(), "file"), []];
  const server = { ...mcpServer("--slow"), default_tools_approval_mode: "approve" };
  const { thread } = await realThread(
    ({ prompt, toolOutput }) => toolOutput ?? callTool("mcp__t.write", { path: prompt }),
    {
      thread: {
        config: { mcp_servers: { t: server } },
        hooks: { beforeToolCall: ({ input }) => void judged.push(input.path) },
      },
    },
  );
  for (const prompt of [path, "crash", path]) await thread.send(prompt).outcome;
  expect({ written: readFileSync(path, "utf8"), judged }).toEqual({
    written: "written\nwritten\n",
    judged: [path, "crash", path],
  });
});

test("an MCP server over HTTP that has forgotten its sessions is back, also if it answers 400 to an old one", async () => {
  let session = "before";
  const results = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "t", version: "1" } },
    "tools/list": { tools: [{ name: "ping", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }] },
    "tools/call": { content: [{ type: "text", text: "pong" }] },
  };
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(request.url === "/mcp" ? 405 : 404).end();
    const { id, method } = await json(request).catch(() => ({}));
    if (method !== "initialize" && request.headers["mcp-session-id"] !== session) return response.writeHead(400).end();
    if (id === undefined) return response.writeHead(202).end();
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": session });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const config = { mcp_servers: { t: { url: `http://127.0.0.1:${server.address().port}/mcp`, required: true } } };
  const { thread } = await realThread(({ toolOutput }) => toolOutput ?? callTool("mcp__t.ping"), {
    thread: { config },
  });
  expect((await thread.send("Ping").outcome).text).toContain("pong");
  session = "after";
  await thread.send("Ping").outcome;
  expect((await thread.send("Ping").outcome).text).toContain("pong");
});

test("a rollout that was put back to an earlier state is read again", async () => {
  let loads = 0;
  const onTraffic = ({ message }) => message.method === "thread/resume" && loads++;
  const { thread, codexHome, model } = await realThread(({ prompt }) => `Re: ${prompt}`, { connect: { onTraffic } });
  await thread.send("Kept").outcome;
  await expect.poll(() => Object.values(rolloutsOf(codexHome)).join()).toContain("task_complete");
  const [[name, earlier]] = Object.entries(rolloutsOf(codexHome));
  await thread.send("Undone").outcome;
  await expect.poll(() => rolloutsOf(codexHome)[name].split("task_complete").length).toBe(3);
  expect(loads).toBe(0);
  writeFileSync(join(codexHome, "sessions", name), earlier);
  expect((await thread.send("Next").outcome).status).toBe("completed");
  const heard = model.requests.at(-1).messages.filter(({ role }) => role === "assistant");
  expect(heard.map(({ text }) => text)).toEqual(["Re: Kept"]);
});

test("a setting that Codex refuses at its start is invalid_config, in any words", async () => {
  const { codexHome } = await home();
  // Only the newer Codex has given this value up.
  const [value, words] =
    (await codexVersion()) === "0.146.0" ? ["sometimes", /sometimes/] : ["untrusted", /no longer supported/];
  await expect(connect({ codexHome, config: { approval_policy: value } })).rejects.toMatchObject({
    code: "invalid_config",
    retryable: false,
    message: expect.stringMatching(words),
  });
});
