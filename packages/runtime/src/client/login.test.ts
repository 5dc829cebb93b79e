import { join } from "node:path";
import { connect } from "@codex-harness/runtime";
import { expect, test } from "vitest";
import { closing, configOf, home, realThread, writeFiles } from "../../../../test/support.js";

// A Codex that cannot read its config.toml falls back to defaults, in which plugins are on.
const open = async (codexHome) => closing(await connect({ codexHome, config: { "features.plugins": false } }));

test.each([
  ['sandbox_mode = "readonly"', "unknown variant `readonly`"],
  ["list = [", "config.toml:2:"],
  ['model_instructions_file = "missing.md"', "missing.md"],
])("the mistake %s is named with its file", async (line, mistake) => {
  const { codexHome, cwd, codex: earlier, thread } = await realThread(["Hello"]);
  await thread.send("Hi").outcome;
  const good = configOf({ codexHome });
  writeFiles(codexHome, { "config.toml": `${line}\n${good}` });
  const named = { code: "invalid_config", message: expect.stringContaining(mistake) };
  await expect(earlier.startThread({ cwd })).rejects.toMatchObject(named);
  await earlier.close();

  const codex = await open(codexHome);
  await expect(codex.startThread({ cwd })).rejects.toMatchObject(named);
  await expect(codex.resumeThread(thread.id)).rejects.toThrow(join(codexHome, "config.toml"));
});

test("a server works once the mistake is corrected", async () => {
  const { codexHome, cwd } = await home(["Hello"]);
  const good = configOf({ codexHome });
  const codex = await open(writeFiles(codexHome, { "config.toml": `sandbox_mode = "readonly"\n${good}` }));
  await expect(codex.startThread({ cwd })).rejects.toMatchObject({ code: "invalid_config" });
  writeFiles(codexHome, { "config.toml": good });
  expect((await (await codex.startThread({ cwd })).send("Hi").outcome).text).toBe("Hello");
});
