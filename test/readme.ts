import { mkdirSync, mkdtempSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { CLEAN_ENV } from "./packed.js";
import { git } from "./planted.js";
import { folder, home, ROOT, start, writeFiles } from "./support.js";

export const blocksOf = (page) =>
  [...readFileSync(join(ROOT, page), "utf8").matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, kind, text]) => ({
    kind,
    text,
  }));

/** Runs the README's script, bot and review in a new folder of a project. `scope` is "@" where single packages are installed. */
export async function checkReadmeExamples(project, { runtime = [process.execPath], scope = "", env } = {}) {
  const blocks = blocksOf("README.md");
  const [script, bot] = blocks
    .filter(({ kind }) => kind === "js")
    .map(({ text }) => text.replaceAll('"codex-harness/', `"${scope}codex-harness/`));
  const [, review] = /npx codex-harness (review .*)/.exec(blocks.map(({ text }) => text).join(""));
  const cwd = writeFiles(mkdtempSync(join(project, "readme-")), { "script.js": script, "bot.js": bot });
  git(cwd, "init", "-q");
  git(cwd, "commit", "-q", "--allow-empty", "-m", "Base");
  git(cwd, "update-ref", "refs/remotes/origin/main", "HEAD");
  git(cwd, "add", ".");
  git(cwd, "commit", "-qm", "Change");

  const { codexHome } = await home(["A summary", "A greeting", JSON.stringify({ summary: "Fine", findings: [] })]);
  // A bridge ignores CODEX_HOME, and has a home of its own in the data folder.
  const data = folder();
  mkdirSync(join(data, "codex-harness"));
  symlinkSync(codexHome, join(data, "codex-harness/bridge-home"));
  const homes = { HOME: folder(), CODEX_HOME: codexHome, XDG_DATA_HOME: data, OPENAI_API_KEY: "", CODEX_API_KEY: "" };
  const check = async (args, expected) => {
    const options = { cwd, env: { ...CLEAN_ENV, ...homes, ...env } };
    const { code, stdout, stderr } = await start(runtime[0], [...runtime.slice(1), ...args], options).done;
    expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: expect.stringContaining(expected) });
  };
  await check(["script.js"], "A summary");
  await check(["bot.js"], "A greeting");
  await check([realpathSync(join(project, "node_modules/.bin/codex-harness")), ...review.split(" ")], "Fine");
}
