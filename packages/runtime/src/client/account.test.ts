import { connect } from "@codex-harness/runtime";
import { expect, test } from "vitest";
import { loginService } from "../../../../test/login-service.js";
import { closing, home, logger } from "../../../../test/support.js";

async function setUp() {
  const [service, { codexHome, cwd }] = [await loginService(), await home(() => "Hello", { builtInProvider: true })];
  const log = logger();
  return { service, cwd, log, codex: closing(await connect({ codexHome, env: service.env, logger: log })) };
}

test("a key logs in, and after a logout a turn fails with not_logged_in", async () => {
  const { codex, cwd, log } = await setUp();
  expect(await codex.account()).toBeUndefined();
  await expect(codex.login({ type: "apiKey", apiKey: " \n" })).rejects.toMatchObject({ code: "invalid_option" });
  await codex.login({ type: "apiKey", apiKey: "sk-made-up-key\n" });
  expect(await codex.account()).toEqual({ type: "apiKey" });
  const thread = await codex.startThread({ cwd });
  expect((await thread.send("Hi").outcome).text).toBe("Hello");

  await codex.request("account/logout");
  expect((await thread.send("Hi").outcome).error.code).toBe("not_logged_in");
  await expect(codex.startThread({ cwd })).rejects.toMatchObject({ code: "not_logged_in" });
  expect(log.lines.join()).not.toContain("sk-made-up-key");
});

test("a device code can be cancelled, refused and agreed to, and the scripted model then answers", async () => {
  const { codex, cwd, service } = await setUp();
  const stop = new AbortController();
  const cancelled = await codex.login({ type: "chatgptDeviceCode" }, { signal: stop.signal });
  expect(cancelled).toMatchObject({ userCode: "ABCD-1234", verificationUrl: expect.stringMatching(/^https:/) });
  stop.abort();
  await expect(cancelled.completed).rejects.toMatchObject({ code: "aborted" });

  service.verdict = 400;
  const refused = await codex.login({ type: "chatgptDeviceCode" });
  await expect(refused.completed).rejects.toMatchObject({ code: "not_logged_in" });

  service.verdict = 200;
  const agreed = await codex.login({ type: "chatgptDeviceCode" });
  expect(await agreed.completed).toMatchObject({ type: "chatgpt", email: "user@example.com" });
  expect((await (await codex.startThread({ cwd })).send("Hi").outcome).text).toBe("Hello");
  await codex.logout();
  expect(await codex.account()).toBeUndefined();

  service.verdict = 403;
  const cut = await codex.login({ type: "chatgptDeviceCode" });
  await codex.close();
  await expect(cut.completed).rejects.toMatchObject({ code: "connection_closed" });
});

test("a browser's login completes when it comes back", async () => {
  const { codex } = await setUp();
  const { authUrl, completed } = await codex.login({ type: "chatgpt" });
  const asked = new URL(authUrl).searchParams;
  const callback = new URL(`${asked.get("redirect_uri")}?code=code&state=${asked.get("state")}`);
  const next = new URL((await fetch(callback, { redirect: "manual" })).headers.get("location"));
  await fetch(new URL(next.pathname + next.search, callback), { redirect: "manual" });
  expect(await completed).toMatchObject({ type: "chatgpt", email: "user@example.com" });
});
