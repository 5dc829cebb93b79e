import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { CLEAN_ENV, exec } from "../packed.js";
import { folder, home, ROOT, start, writeFiles } from "../support.js";

const blocksOf = (page) =>
  [...readFileSync(join(ROOT, page), "utf8").matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, kind, text]) => ({
    kind,
    text,
  }));

test("the tutorial works as it is written, and so do the README's examples", async () => {
  const project = folder();
  const env = { ...CLEAN_ENV, REPOSITORY_URL: pathToFileURL(ROOT).href, BOT_API_KEY: "", CODEX_PATH: undefined };
  const run = async (script, further) => {
    const ended = await start("bash", ["-ec", script], { cwd: project, env: { ...env, ...further } }).done;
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

  const review = JSON.stringify({ summary: "Fine", findings: [] });
  const { codexHome } = await home(["A summary", "A greeting", review]);
  const readme = blocksOf("README.md");
  const [script, bot] = readme.filter(({ kind }) => kind === "js").map(({ text }) => text);
  // A bridge ignores CODEX_HOME, and has a home of its own in the data folder.
  const data = folder();
  exec(data, "bash", ["-c", 'mkdir codex-harness && ln -s "$0" codex-harness/bridge-home', codexHome]);
  const homes = { CODEX_HOME: codexHome, XDG_DATA_HOME: data, OPENAI_API_KEY: "", CODEX_API_KEY: "" };
  writeFiles(project, { "script.js": script, "readme-bot.js": bot, ".gitignore": "node_modules\n" });
  expect((await run("node script.js", homes)).stdout).toContain("A summary");
  expect((await run("node readme-bot.js", homes)).stdout).toContain("A greeting");

  const commit = "git -c user.name=Test -c user.email=test@example.invalid commit -qm";
  await run(`git init -q; git add bot.js; ${commit} Base; git update-ref refs/remotes/origin/main HEAD`);
  await run(`git add main.js; ${commit} Change`);
  const command = readme.find(({ text }) => text.includes("codex-harness review")).text;
  expect((await run(command, homes)).stdout).toContain("Fine");
});
