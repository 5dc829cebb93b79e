import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stall } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { closing, fake, folder, gate, home, isAlive, logger, mcpServer, node } from "../../../../test/support.js";
import { echo, pidsIn, realBridge, textsOf } from "../bridge.fixture.js";
import { Servers } from "./servers.js";

describe("the home", () => {
  test("takes an API key without storing it, and without one says how to log in", async () => {
    const log = logger();
    const made = await realBridge(echo, { home: { provider: { requires_openai_auth: true } }, logger: log });
    expect((await made.chat.send("Hi")).error).toMatchObject({
      code: "not_logged_in",
      message: expect.stringContaining("codex-harness login"),
    });
    await (await made.restart({ codex: { apiKey: "an-unusual-key" } })).send("Hi");
    expect(made.model.requests[0].headers.authorization).toBe("Bearer an-unusual-key");
    expect(readdirSync(made.codexHome)).not.toContain("auth.json");
    expect(log.lines.join()).not.toContain("unusual");
  });

  test("is the bridge's own by default", async () => {
    const [data, { codexHome }] = [folder(), await home()];
    const { codexPath } = await fake();
    const wrapper = folder({ codex: `#!/bin/sh\necho "$CODEX_HOME" > "$0.home"; exec ${codexPath}\n` });
    const source = `import { createBridge } from "@codex-harness/bridge"; await (await createBridge({ pool: { prestart: true } })).close();`;
    await node(source, {
      env: { XDG_DATA_HOME: data, HOME: data, CODEX_HOME: codexHome, CODEX_PATH: join(wrapper, "codex") },
    }).done;
    expect(readFileSync(join(wrapper, "codex.home"), "utf8")).toMatch(new RegExp(`^${data}/.*bridge-home\n`));
  });
});

describe("servers", () => {
  test("go to the login that has waited longest, however busy the others stay", async () => {
    const { codexPath } = await fake();
    const [servers, codexHome] = [closing(new Servers({ pool: { maxServers: 1 } })), folder()];
    const lease = (LOGIN) => servers.lease({ codexPath, codexHome, env: { LOGIN } });
    const first = await lease("busy");
    const asked = ["waiting", "busy"].map((login) => lease(login).then(() => login));
    first.release();
    expect(await Promise.race(asked)).toBe("waiting");
  });

  test("are shared by conversations that run at the same time", async () => {
    const [log, both] = [logger(), gate()];
    const { bridge, model } = await realBridge(({ prompt }) => [stall(both.promise), prompt], {
      logger: log,
      pool: { prestart: true },
    });
    expect(pidsIn(log)).toHaveLength(1);
    const outcomes = Promise.all(["a", "b"].map((id) => bridge.conversation(id).send(id)));
    await model.request(1).then(both.open);
    expect({ texts: textsOf(await outcomes), servers: pidsIn(log).length }).toEqual({ texts: ["a", "b"], servers: 1 });
    await bridge.close();
    expect(pidsIn(log).filter(isAlive)).toEqual([]);
    expect((await bridge.conversation("a").send("Late")).status).toBe("failed");
  });

  test("that are pre-started have saved no thread, asked no model and started no MCP server", async () => {
    const marks = folder();
    const config = { mcp_servers: { t: { ...mcpServer(`--touch=${marks}/started`), required: true } } };
    const { codexHome, model } = await realBridge([], { pool: { prestart: true }, home: { config } });
    expect({
      saved: readdirSync(codexHome).includes("sessions"),
      asked: model.requests,
      started: readdirSync(marks),
    }).toEqual({ saved: false, asked: [], started: [] });
  });

  test("that die lose their turn under retry: false", async () => {
    const log = logger();
    const { chat, model } = await realBridge([stall(), echo], { logger: log, queueMode: "followup", retry: false });
    const [lost, next] = [chat.send("One"), chat.send("Two")];
    await model.request(0);
    process.kill(pidsIn(log)[0], "SIGKILL");
    expect(await lost).toMatchObject({ status: "lost", error: { retryable: true } });
    expect(await next).toMatchObject({ text: "Re: Two", threadId: (await lost).threadId });
    expect(model.requests).toHaveLength(2);
  });

  test.each([{ idleMs: 1 }, { maxThreads: 1 }])("are retired at %j, and the thread goes on", async (pool) => {
    const log = logger();
    const { chat } = await realBridge(echo, { logger: log, pool });
    const { threadId } = await chat.send("One");
    await expect.poll(() => pidsIn(log).filter(isAlive)).toEqual([]);
    expect(await chat.send("Two")).toMatchObject({ status: "completed", threadId });
  });
});
