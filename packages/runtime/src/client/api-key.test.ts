import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connect, run, startReviewer } from "@codex-harness/runtime";
import { httpError, shell } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { closing, home, logger, writeFiles } from "../../../../test/support.js";

const apiKey = "an-unusual-key-1234";
const lookAround = [shell("sleep 0.5; env"), ({ toolOutput }) => toolOutput];
const options = { builtInProvider: true, config: { features: { shell_snapshot: true } } };

const filesHolding = (root, text) =>
  readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text))
    .map(({ name }) => name);

test.each([
  ["apiKey", { apiKey: `${apiKey}\n`, env: { ODD_NAME: apiKey, HEADER: `Bearer ${apiKey}` } }],
  ["CODEX_API_KEY", { env: { CODEX_API_KEY: apiKey, ODD_NAME: apiKey } }],
])("a key from %s reaches the model, and no command or file", async (_, given) => {
  const { codexHome, cwd, model } = await home(lookAround, options);
  const { text } = await run("Go", { codexHome, cwd, ...given, env: { ...given.env, HOME: cwd } });
  expect(model.requests[0].headers.authorization).toBe(`Bearer ${apiKey}`);
  expect(text).toContain("PATH=");
  expect({ seen: text.includes(apiKey), files: filesHolding(codexHome, apiKey) }).toEqual({ seen: false, files: [] });
});

test("a provider that reads the same key from the environment still gets it", async () => {
  const { codexHome, cwd, model } = await home(lookAround, { provider: { env_key: "THE_KEY" } });
  const { text } = await run("Go", { codexHome, cwd, apiKey, env: { THE_KEY: apiKey } });
  expect({ sent: model.requests[0].headers.authorization, seen: text.includes(apiKey) }).toEqual({
    sent: `Bearer ${apiKey}`,
    seen: false,
  });
});

test("the home's login goes before CODEX_API_KEY, and apiKey before both", async () => {
  const { codexHome, cwd, model } = await home(() => "OK", { builtInProvider: true });
  writeFiles(codexHome, { "auth.json": JSON.stringify({ OPENAI_API_KEY: "the-homes-key" }) });
  const env = { CODEX_API_KEY: "the-environments-key" };
  await run("Go", { codexHome, cwd, env });
  await closing(await startReviewer({ codexHome, cwd, env, apiKey })).review("Go");
  expect(model.requests.map(({ headers }) => headers.authorization)).toEqual([
    "Bearer the-homes-key",
    `Bearer ${apiKey}`,
  ]);
  expect(readFileSync(join(codexHome, "auth.json"), "utf8")).toContain("the-homes-key");
});

test("a key that the API quotes reaches no error and no log", async () => {
  const [log, { codexHome, cwd }] = [
    logger(),
    await home(() => httpError(400, { error: { message: `Bad ${apiKey}` } }), { builtInProvider: true }),
  ];
  const error = await run("Go", { codexHome, cwd, apiKey, logger: log }).catch((thrown) => thrown);
  expect(error.message).toContain("Bad [redacted]");
  expect(log.lines.join()).not.toContain(apiKey);
});

test("a key is refused for a shared server", async () => {
  await expect(connect({ url: "ws://127.0.0.1:1", apiKey })).rejects.toThrow("others share");
});
