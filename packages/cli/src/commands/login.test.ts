import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loginService } from "../../../../test/login-service.js";
import { cli, configOf, folder, home, writeFiles } from "../../../../test/support.js";

test("login and logout work on a home, and doctor logs in the bridge's own", async () => {
  const [service, { codexHome, cwd }] = [await loginService(), await home([], { builtInProvider: true })];
  const data = folder();
  const env = { ...service.env, HOME: data, XDG_DATA_HOME: data };
  const [auth, own] = [join(codexHome, "auth.json"), ["--codex-home", codexHome]];

  const withKey = await cli(["login", "--with-api-key", "--json", ...own], {
    env: { ...env, CODEX_API_KEY: "sk-another" },
    input: "sk-made-up\r\n",
  });
  expect(JSON.parse(withKey.stdout)).toEqual({ codexHome, account: { type: "apiKey" } });
  expect(readFileSync(auth, "utf8")).toContain('"sk-made-up"');
  expect({ ...(await cli(["logout", ...own], { env })), left: existsSync(auth) }).toMatchObject({
    code: 0,
    left: false,
  });

  const bridgeHome = writeFiles(join(data, "codex-harness/bridge-home"), { "config.toml": configOf({ codexHome }) });
  service.verdict = 200;
  const { stdout, stderr } = await cli(["doctor", "--bridge", "--login", "--device", "--json", "-C", cwd], { env });
  expect(stderr).toContain("ABCD-1234");
  expect(JSON.parse(stdout).checks).toContainEqual(expect.objectContaining({ name: "login", status: "ok" }));
  expect(existsSync(join(bridgeHome, "auth.json"))).toBe(true);
});
