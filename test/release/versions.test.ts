import { expect, test } from "vitest";
import { CLEAN_ENV } from "../packed.js";
import { start } from "../support.js";

test.each(["0.160.0", "0.177.3"])("the tests of the binary pass on Codex %s", async (version) => {
  const env = { ...CLEAN_ENV, NO_COLOR: "1" };
  const { code, stderr } = await start(process.execPath, ["scripts/test-on-codex.js", version], { env }).done;
  expect(code, stderr).toBe(0);
});
