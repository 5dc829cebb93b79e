import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "@codex-harness/runtime";
import { shell } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { closing, fake, folder, home, mcpServer, runningWith } from "../../../../test/support.js";

test("secrets in config are on no command line of Codex's, and reach a thread and its fork", async () => {
  const { codexHome, cwd, model } = await home(({ toolOutput }) => toolOutput ?? shell("echo $FOR_COMMANDS"));
  const seen = join(folder(), "seen");
  const { command, args } = mcpServer();
  const script = `echo "$TOKEN $1" >> ${seen}; exec ${command} ${args[0]}`;
  const config = {
    "mcp_servers.a": {
      command: "sh",
      args: ["-c", script, "--token", "hush-arg"],
      env: { TOKEN: "hush-env" },
      required: true,
    },
    "mcp_servers.b": { url: "http://127.0.0.1:9/mcp?k=hush-query", http_headers: { a: "hush-header" }, enabled: false },
    model_providers: { scripted: { experimental_bearer_token: "hush-bearer" } },
    "shell_environment_policy.set.FOR_COMMANDS": "hush-variable",
  };
  const codex = closing(await connect({ codexHome, config }));
  const thread = await codex.startThread({ cwd, config: { "mcp_servers.a.env.OTHER": "1" } });
  expect((await thread.send("Go").outcome).text).toContain("hush-variable");
  await (await codex.forkThread(thread.id)).send("Go").outcome;
  const lines = runningWith("127.0.0.1:9/mcp");
  expect(lines).not.toEqual([]);
  expect(lines.join()).not.toContain("hush");
  expect(readFileSync(seen, "utf8")).toBe("hush-env hush-arg\n".repeat(2));
  expect(model.requests.at(-1).headers.authorization).toBe("Bearer hush-bearer");
});

test.each([
  { openai_base_url: "https://me:hush@example.com" },
  { "otel.exporter.otlp-http.headers": { Authorization: "hush" } },
])("%j, which no thread can take, is refused", async (config) => {
  const { codexPath } = await fake();
  await expect(connect({ codexPath, config })).rejects.toMatchObject({
    code: "invalid_option",
    message: expect.not.stringContaining("hush"),
  });
});
