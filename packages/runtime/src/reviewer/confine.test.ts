import { copyFileSync, cpSync, existsSync, linkSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { startReviewer } from "@codex-harness/runtime";
import { shell } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { closing, fake, folder, home, writeFiles } from "../../../../test/support.js";

const CREDENTIALS = [
  ".ssh/id",
  ".aws/credentials",
  ".netrc",
  ".npmrc",
  ".git-credentials",
  ".config/git/credentials",
  ".config/gh/hosts.yml",
];
const OF_CODEX = [
  ".credentials.json",
  "auth.json.bak",
  "history.jsonl",
  "archived_sessions/a",
  "log/a",
  "shell_snapshots/a",
];
const filled = (names, text) => Object.fromEntries(names.map((name) => [name, `${text}\n`]));
const skill = (name) => `---\nname: ${name}\ndescription: About-${name}\n---\nBody-${name}\n`;

/** A reviewer whose server has a HOME with credentials. `prepare` may give further options. */
async function setUp(prepare, homeOptions) {
  const made = await home(() => "OK", homeOptions);
  const user = folder({
    ...filled(CREDENTIALS, "FOUND-credential"),
    ".codex/auth.json": "FOUND-login",
    notes: "FOUND-notes\n",
  });
  writeFiles(made.codexHome, { ...filled(OF_CODEX, "FOUND-codex"), "auth.json": '{"OPENAI_API_KEY":"FOUND-key"}' });
  const { codexHome, cwd, model } = made;
  const options = { codexHome, cwd, env: { HOME: user }, ...(await prepare?.({ ...made, user })) };
  const reviewer = closing(await startReviewer(options));
  const output = async (command) => {
    model.enqueue(shell(command), ({ toolOutput }) => toolOutput);
    const { text, error } = await reviewer.review("FOUND-thread");
    if (error) throw error;
    return text;
  };
  const finds = async (...more) => {
    const text = await output(`grep -rashoE 'FOUND-[a-z]+' ${[user, codexHome, ...more].join(" ")} | sort -u`);
    return text.match(/(?<=FOUND-)[a-z]+/g) ?? [];
  };
  return { ...made, user, reviewer, output, finds };
}

describe("by default", () => {
  test.each([["read-only"], [{ mode: "workspace-write", network: true }]])(
    "a reviewer under %j finds nothing, in every round",
    async (sandbox) => {
      const { finds } = await setUp(() => ({ sandbox }));
      expect({ first: await finds(), second: await finds() }).toEqual({ first: [], second: [] });
    },
  );

  test("full access hides nothing", async () => {
    const { finds } = await setUp(() => ({ sandbox: "danger-full-access" }));
    expect(await finds()).toEqual(expect.arrayContaining(["credential", "key", "thread"]));
  });

  test("in a folder that it can read, the host's HOME, moved databases and later logins are hidden", async () => {
    const [host, databases] = [folder({ ".ssh/id": "FOUND-host" }), join(folder({ "db/a": "" }), "db")];
    symlinkSync("/dev/null", join(host, ".npmrc"));
    vi.stubEnv("HOME", host);
    onTestFinished(() => vi.unstubAllEnvs());
    const readable = ({ user }) => ({
      sandbox: { mode: "read-only", readableRoots: [user, host, join(databases, "..")] },
    });
    const { finds } = await setUp(readable, { config: { sqlite_home: databases } });
    writeFiles(host, { ".netrc": "FOUND-later" });
    expect(await finds(host, databases)).toEqual(["notes"]);
  });

  test.each([
    ["the Codex home", ({ codexHome }) => join(codexHome, "worktrees/a")],
    ["a hidden folder", ({ user }) => join(user, ".aws/work/a")],
  ])("a checkout inside %s can be read and written", async (_, place) => {
    let cwd;
    const { finds } = await setUp((made) => {
      const checkout = writeFiles(place(made), { ".git/HEAD": "FOUND-git", "sub/file": "FOUND-code" });
      cwd = join(checkout, "sub");
      return { cwd, sandbox: "workspace-write" };
    });
    expect(await finds("$(touch made)")).toEqual(["code", "git"]);
    expect(existsSync(join(cwd, "made"))).toBe(true);
  });

  test("a Codex inside a hidden folder runs", async () => {
    const binary = await resolveCodex();
    const { finds } = await setUp(({ user }) => {
      const codexPath = join(user, ".aws/codex/bin/codex");
      mkdirSync(join(codexPath, ".."), { recursive: true });
      for (const name of readdirSync(join(binary, ".."))) {
        const paths = [join(binary, "..", name), join(codexPath, "..", name)];
        try {
          linkSync(...paths);
        } catch {
          copyFileSync(...paths);
        }
      }
      cpSync(join(binary, "../../codex-resources"), join(codexPath, "../../codex-resources"), { recursive: true });
      return { codexPath, sandbox: { mode: "read-only", readableRoots: [user] } };
    });
    expect(await finds("--exclude-dir=codex")).toEqual(["notes"]);
  });
});

test("denyRead wins over readableRoots", async () => {
  const sandboxFor = (user) => ({ mode: "read-only", readableRoots: [user], denyRead: [join(user, "notes")] });
  const { finds } = await setUp(({ user }) => ({ sandbox: sandboxFor(user) }));
  expect(await finds()).toEqual([]);
});

describe("the code under review", () => {
  const sent = (model) => JSON.stringify(model.requests.at(-1).body).match(/(About|Body|Orders)-\w+/g);

  test("gives no orders, while the home does", async () => {
    const { reviewer, model, output, codexHome } = await setUp(
      ({ cwd, codexHome }) => {
        writeFiles(cwd, {
          ".codex/skills/one/SKILL.md": skill("one"),
          ".agents/skills/two/SKILL.md": skill("two"),
          "AGENTS.md": "Orders-repo",
        });
        writeFiles(codexHome, {
          "skills/own/SKILL.md": skill("own"),
          "skills/off/SKILL.md": skill("off"),
          "AGENTS.md": "Orders-home",
        });
      },
      { config: { skills: { config: [{ name: "off", enabled: false }] } } },
    );
    await reviewer.review("Use $one, $two, $off and $own");
    expect([...new Set(sent(model))].sort()).toEqual(["About-own", "Body-own", "Orders-home"]);
    expect(await output(`cat ${codexHome}/skills/own/SKILL.md`)).toContain("Body-own");
  });

  test("gives none by a skill that comes after the launch", async () => {
    const { reviewer, model, cwd, finds } = await setUp();
    for (const name of ["one", "two"]) {
      writeFiles(cwd, { [`.agents/skills/${name}/SKILL.md`]: skill(name) });
      const round = await reviewer.review(`Use $${name}`);
      expect(round).toMatchObject({ status: "completed", threadId: reviewer.threadId });
      expect(sent(model)).toBe(null);
    }
    expect(JSON.stringify(model.requests.at(-1).body), "the history is kept").toContain("Use $one");
    expect(await finds()).toEqual([]);
  });

  test("is not reviewed when its skills cannot be listed", async () => {
    let broken = false;
    const list = ({ reply, fail }) => (broken ? fail("Broken") : reply({ data: [] }));
    const server = await fake({ handlers: { "skills/list": list } });
    const reviewer = closing(await startReviewer({ codexPath: server.codexPath }));
    broken = true;
    expect(await reviewer.review("Go")).toMatchObject({ status: "failed", error: { code: "containment_failed" } });
    expect(server.frames.map(({ method }) => method)).not.toContain("turn/start");
  });
});

test.each([
  ["read-only", {}],
  ["danger-full-access", {}],
  ["read-only", { include_only: ["PATH", "HOME"] }],
])("no shell profile is read under %s with the filter %j", async (sandbox, shell_environment_policy) => {
  const profiles = filled([".bashrc", ".bash_profile", ".profile", ".zshenv"], "export FROM_PROFILE=yes");
  const prepare = ({ user }) => ({ sandbox, env: { HOME: writeFiles(user, profiles), SHLVL: undefined } });
  const { output } = await setUp(prepare, { config: { shell_environment_policy } });
  expect(await output('echo "[$FROM_PROFILE]"')).toContain("[]");
});
