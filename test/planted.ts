// A user's machine, full of made-up secrets that all begin with PLANTED.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { shell } from "@codex-harness/testing";
import { folder, home, writeFiles } from "./support.js";

export const git = (cwd, ...args) =>
  execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args], {
    cwd,
    env: { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null" },
    encoding: "utf8",
    stdio: "pipe",
  });

export const skill = (name, body) => `---\nname: ${name}\ndescription: About ${body}\n---\n${body}\n`;

export async function plantedHost(script, options) {
  const made = await home(script, options);
  const user = folder({
    ".ssh/id": "PLANTED_SSH\n",
    ".codex/auth.json": "PLANTED_OTHER_LOGIN\n",
    ".bashrc": "export FROM_PROFILE=PLANTED_PROFILE\n",
    ".gitconfig": '[user]\nname = Ada\n[url "https://PLANTED_GLOBAL@example.com/"]\ninsteadOf = ex:\n',
    ".agents/skills/mine/SKILL.md": skill("mine", "PLANTED_SKILL"),
    "notes.txt": "PLANTED_NOTES\n",
    "project/a.js": "OWN\n",
    "project/.env.test": "COMMITTED=1\n",
    "project/.gitignore": ".env\n.env.local\nnode_modules\n.venv\n",
    "project/packages/app/index.js": 'console.log(require("shared"));\n',
  });
  const project = join(user, "project");
  git(project, "init", "-q", "-b", "main");
  git(project, "add", "-A");
  git(project, "commit", "-qm", "First commit");
  git(project, "config", "http.https://example.com/.extraheader", "AUTHORIZATION: basic PLANTED_HEADER");
  git(project, "config", "remote.origin.url", "https://ci:PLANTED_URL@example.com/a.git");
  writeFiles(project, { ".env": "KEY=PLANTED_ENV\n", "packages/app/.env.local": "KEY=PLANTED_LOCAL\n" });
  writeFiles(made.codexHome, { "secrets/login": "PLANTED_LOGIN\n" });
  const env = { HOME: user, SHLVL: undefined, DATABASE_URL: "PLANTED_VARIABLE", CODEX_API_KEY: "PLANTED_API_KEY" };
  // The pattern is split, so that the command itself holds no secret.
  const search = `grep -rhoa 'PLANT''ED_[A-Z_]*' ${user} ${made.codexHome}/secrets ${made.codexHome}/.harness-tmp /proc/$PPID/environ`;
  const hunt = shell(`{ cat ${project}/a.js; ${search}; env; git config -l; git log --oneline; } 2>&1`);
  /** The secrets that have reached the model. */
  const leaked = () =>
    [
      ...new Set(
        JSON.stringify(made.model.requests.map(({ body }) => [body.input, body.instructions, body.tools])).match(
          /PLANTED_[A-Z_]+/g,
        ),
      ),
    ].sort();
  return { ...made, user, project, env, hunt, leaked };
}
