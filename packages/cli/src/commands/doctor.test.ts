import { expect, test } from "vitest";
import { cli, configOf, home, writeFiles } from "../../../../test/support.js";

async function doctor(...args) {
  const { code, stdout } = await cli(["doctor", "--json", ...args]);
  return {
    code,
    ...Object.fromEntries(
      JSON.parse(stdout).checks.map(({ name, status, message }) => [name, `${status}: ${message}`]),
    ),
  };
}

test("a sound set-up passes", async () => {
  const { codexHome, model } = await home();
  const { code, stdout } = await cli(["doctor", "--codex-home", codexHome]);
  expect(stdout).toMatch(/^ok +binary.*\nok +version.*\nok +login.*\nok +sandbox.*\nok +hooks.*\n(ok|warning) +drift/);
  expect([code, model.requests]).toEqual([0, []]);
});

test("a missing login and a silent hook are named, with the way to mend each", async () => {
  const hooks = { Stop: [{ hooks: [{ type: "command", command: "true" }] }] };
  const { codexHome } = await home([], { provider: { requires_openai_auth: true }, config: { hooks } });
  expect(await doctor("--codex-home", codexHome)).toMatchObject({
    code: 1,
    login: expect.stringMatching(/^failed.*codex-harness login/),
    hooks: expect.stringMatching(/^warning: The stop hook.*untrusted.*\/hooks/s),
  });
});

test("without a binary the other checks do not pass", async () => {
  const expected = {
    code: 1,
    binary: expect.stringMatching(/^failed.*npm install/),
    drift: expect.stringMatching(/^skipped/),
  };
  expect(await doctor("--codex", "/no/such")).toMatchObject(expected);
});

test.each([
  ['sandbox_mode = "readonly"', /^failed.*readonly.*config\.toml/s],
  ["list = [", /^failed.*config\.toml:2:/],
])("the mistake %s is not taken for a missing login", async (line, config) => {
  const { codexHome } = await home();
  writeFiles(codexHome, { "config.toml": `${line}\n${configOf({ codexHome })}` });
  const expected = { code: 1, config: expect.stringMatching(config), login: expect.stringMatching(/^skipped/) };
  expect(await doctor("--codex-home", codexHome)).toMatchObject(expected);
});
