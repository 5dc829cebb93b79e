import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { CLEAN_ENV } from "../packed.js";
import { blocksOf, checkReadmeExamples } from "../readme.js";
import { folder, ROOT, start, writeFiles } from "../support.js";

test("the tutorial works as it is written, and so do the README's examples", async () => {
  const project = folder();
  const env = { ...CLEAN_ENV, REPOSITORY_URL: pathToFileURL(ROOT).href, BOT_API_KEY: "", CODEX_PATH: undefined };
  const run = async (script) => {
    const ended = await start("bash", ["-ec", script], { cwd: project, env }).done;
    expect(ended.code, `${script}\n${ended.stdout}${ended.stderr}`).toBe(0);
    return ended;
  };

  let last;
  for (const { kind, text } of blocksOf("docs/tutorial.md")) {
    if (kind === "js") writeFiles(project, { [/^\/\/ (\S+)/.exec(text)[1]]: text });
    else if (kind === "sh") last = await run(text);
    else expect([last.stdout, last.stderr.replace(/.*bubblewrap.*\n/, "")]).toEqual([text, ""]);
  }
  expect(last.stdout).toMatch(/pass 2\n. fail 0/);

  await checkReadmeExamples(project, { env: { CODEX_PATH: undefined } });
});
