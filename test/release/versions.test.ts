import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLEAN_ENV, npm } from "../packed.js";
import { folder, ROOT, start } from "../support.js";

test.each(["0.160.0", "0.177.3"])("the everyday tests pass on Codex %s", async (version) => {
  const project = folder({ "package.json": "{}" });
  npm(project, "install", `@openai/codex@${version}`);
  const vendor = join(project, `node_modules/@openai/codex-${process.platform}-${process.arch}/vendor`);
  const env = { ...CLEAN_ENV, NO_COLOR: "1", CODEX_PATH: join(vendor, readdirSync(vendor)[0], "bin/codex") };
  const { code, stderr } = await start(join(ROOT, "node_modules/.bin/vitest"), ["run"], { env }).done;
  expect(code, stderr).toBe(0);
});
