import { copyFileSync, cpSync, existsSync, linkSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { startReviewer } from "@codex-harness/runtime";
import { shell } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { closing, fake, folder, home, isAlive, logger, writeFiles } from "../../../../test/support.js";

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
  const log = logger();
  const { codexHome, cwd, model } = made;
  const options = { codexHome, cwd, env: { HOME: user }, logger: log, ...(await prepare?.({ ...made, user })) };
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
  const warnings = () => log.lines.filter((line) => /^warn: (The reviewer|startReviewer)/.test(line));
  return { ...made, user, reviewer, output, finds, warnings };
}

describe("by default", () => {
  test.each([
    ["read-only", ["notes"]],
    ["workspace-write", ["notes"]],
    [{ mode: "read-only", network: true }, ["credential", "notes"]],
  ])("a reviewer under %j finds only %j, in every round", async (sandbox, expected) => {
    const { finds, warnings } = await setUp(() => ({ sandbox }));
    expect([await finds(), await finds(), warnings()]).toEqual([expected, expected, []]);
  });

  test("full access hides nothing", async () => {
    const { finds } = await setUp(() => ({ sandbox: "danger-full-access" }));
    expect(await finds()).toEqual(expect.arrayContaining(["credential", "key", "thread"]));
  });

  test("the host's HOME, moved databases and later logins are hidden too", async () => {
    const [host, databases] = [folder({ ".ssh/id": "FOUND-host" }), folder()];
    vi.stubEnv("HOME", host);
    onTestFinished(() => vi.unstubAllEnvs());
    const { finds } = await setUp(undefined, { config: { sqlite_home: databases } });
    writeFiles(host, { ".netrc": "FOUND-later" });
    expect(await finds(host, databases)).toEqual(["notes"]);
  });

  test("nothing is created in a HOME that is writable, and a link to /dev/null does no harm", async () => {
    const bare = folder();
    symlinkSync("/dev/null", join(bare, ".netrc"));
    const { output, warnings } = await setUp(() => ({ sandbox: "workspace-write", env: { HOME: bare } }));
    expect(await output(`echo "[$(ls -A ${bare} 2>/dev/null)]"`)).toContain("[.netrc]");
    expect([readdirSync(bare), warnings()]).toEqual([[".netrc"], []]);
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
    expect(await finds("$(touch made)")).toEqual(["code", "git", "notes"]);
    expect(existsSync(join(cwd, "made"))).toBe(true);
  });

  test("a checkout that is a hidden folder gets a warning", async () => {
    const { finds, warnings, user } = await setUp(({ user }) => ({ cwd: join(user, ".aws") }));
    expect([await finds(), warnings()]).toEqual([["credential", "notes"], [expect.stringContaining(`${user}/.aws`)]]);
  });

  test("a Codex inside a hidden folder runs", async () => {
    const binary = await resolveCodex();
    const { finds, warnings } = await setUp(({ user }) => {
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
      return { codexPath };
    });
    expect([await finds("--exclude-dir=codex"), warnings()]).toEqual([["notes"], []]);
  });

  test("a command that a rule allows cannot read them either", async () => {
    const rule = 'prefix_rule(pattern=["cat"], decision="allow")';
    const { output, user } = await setUp(({ codexHome }) => void writeFiles(codexHome, { "rules/a.rules": rule }));
    expect((await output(`cat ${user}/.netrc ${user}/notes`)).match(/FOUND-\w+/g)).toEqual(["FOUND-notes"]);
  });
});

describe("the host's own limits", () => {
  test.each([
    ["denyRead", ({ user }) => ({ denyRead: [join(user, "notes")] }), []],
    ["denyRead of all HOME", ({ user }) => ({ denyRead: [user] }), []],
    ["readableRoots", () => ({ readableRoots: [] }), []],
    ["readableRoots with HOME", ({ user }) => ({ readableRoots: [user] }), ["notes"]],
  ])("%s adds to the default", async (_, limits, expected) => {
    const { finds, warnings, output } = await setUp((made) => ({
      sandbox: { mode: "workspace-write", ...limits(made) },
    }));
    expect([await finds(), warnings()]).toEqual([expected, []]);
    expect(await output("echo written > file; cat file")).toContain("written");
  });

  test("a path that Codex leaves readable fails the launch, and is only a warning for the default", async () => {
    // Codex takes a path with brackets for a pattern, which then does not match it.
    const user = join(folder({ "[a]/.netrc": "secret" }), "[a]");
    const { warnings } = await setUp(() => ({ env: { HOME: user } }));
    expect(warnings()).toEqual([expect.stringContaining(`can read ${user}/.netrc`)]);
    await expect(setUp(() => ({ sandbox: { mode: "read-only", denyRead: [user] } }))).rejects.toMatchObject({
      code: "containment_failed",
      message: expect.stringContaining(`cannot hide ${user}`),
    });
  });

  test("the proof runs under the thread's profile, and leaves no server", async () => {
    const server = await fake();
    const sandbox = { mode: "read-only", denyRead: [folder()] };
    closing(await startReviewer({ codexPath: server.codexPath, sandbox }));
    const { permissions } = (await server.frame("thread/start")).params;
    expect(server.frames.flatMap(({ params }) => params?.permissionProfile ?? [])).toEqual([permissions]);
    expect(server.peers.map(({ pid }) => isAlive(pid))).toEqual([true, false]);
  });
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
    expect(await finds()).toEqual(["notes"]);
  });

  test("is not reviewed when its skills cannot be listed", async () => {
    let calls = 0;
    const list = ({ reply, fail }) => (calls++ ? fail("Broken") : reply({ data: [] }));
    const server = await fake({ handlers: { "skills/list": list } });
    const reviewer = closing(await startReviewer({ codexPath: server.codexPath }));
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
