import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { connect } from "@codex-harness/runtime";
import { diskOf, internalsOf, TENANT } from "@codex-harness/runtime/internal";
import { callTool, patch, shell } from "@codex-harness/testing";
import { describe, expect, test, vi } from "vitest";
import { git, plantedHost, skill } from "../../../../test/planted.js";
import { closing, configOf, fakeThread, folder, start as startProgram, writeFiles } from "../../../../test/support.js";

// Each of these starts many servers or threads.
vi.setConfig({ testTimeout: 240_000 });

async function host({ env, ...options } = {}) {
  const made = await plantedHost(() => "Done", options);
  const start = async () => closing(await connect({ codexHome: made.codexHome, env: { ...made.env, ...env?.(made) } }));
  /** What a step gives the model. */
  const output = async (thread, step, turnOptions) => {
    made.model.enqueue(typeof step === "string" ? shell(`{ ${step}; } 2>&1`) : step, ({ toolOutput }) => toolOutput);
    const { text, error } = await thread.send("Use $mine", turnOptions).outcome;
    return error?.message ?? text;
  };
  return { ...made, start, output, codex: await start() };
}

describe("real work", () => {
  test("git runs from a subfolder and in a worktree, and nothing is left or leaked", async () => {
    const made = await host();
    const { codex, project, user, output, hunt, leaked, codexHome } = made;
    const config = configOf(made);
    writeFiles(project, {
      ".env.test": "COMMITTED=2\n",
      ".envrc": "export KEY=PLANTED_DIRENV\n",
      "node_modules/shared/index.js": 'module.exports = "from the top";',
    });
    git(project, "worktree", "add", "-q", join(user, "tree"));
    const app = await codex.startThread({ cwd: join(project, "packages/app"), sandbox: "workspace-write" });
    const text = await output(
      app,
      "git log --oneline; git diff; git config user.name; node index.js; echo made >$(mktemp) && echo temp-ok; touch new ../outside",
    );
    for (const part of ["First commit", "+COMMITTED=2", "Ada", "from the top", "temp-ok"]) expect(text).toContain(part);
    expect(readdirSync(join(project, "packages"), { recursive: true }).sort()).toEqual([
      "app",
      "app/.env.local",
      "app/index.js",
      "app/new",
    ]);
    expect(await output(app, hunt)).toContain("OWN");
    const tree = await codex.startThread({ cwd: join(user, "tree") });
    expect(await output(tree, "git status -sb; git log --oneline; touch new")).toMatch(
      /## tree\n.*First commit\n.*Read-only/,
    );
    await output(tree, hunt);
    expect(leaked()).toEqual([]);
    expect(JSON.stringify(made.model.requests[0].body)).toContain("sandbox.readableRoots");

    await app.close();
    expect(readdirSync(join(codexHome, ".harness-tmp"))).toHaveLength(1);
    await codex.close();
    expect({ left: readdirSync(join(codexHome, ".harness-tmp")), config: configOf(made) }).toEqual({
      left: [],
      config,
    });
  });

  test("toolchains in the user's home work, also behind a link, and keep their logins", async () => {
    const env = ({ user, project }) => {
      writeFiles(user, {
        ".nvm/versions/node/v1/bin/tool": '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"',
        ".nvm/versions/node/v1/lib/data": "from nvm\n",
        ".nvm/versions/node/v1/etc/npmrc": "PLANTED_NPMRC\n",
        ".cargo/bin/cargo": "#!/bin/sh\ncat ~/.rustup/name",
        ".cargo/credentials.toml": "PLANTED_CARGO\n",
        ".rustup/name": "from rustup\n",
        ".local/bin/mine": "#!/bin/sh\necho from local",
        ".local/share/app/login": "PLANTED_SHARE\n",
        "private/bin/x": "PLANTED_BY_LINK\n",
        "private/lib/x": "PLANTED_BY_VENV\n",
        "project/venv/pyvenv.cfg": `home = ${user}/private/bin\n`,
        "project/main.c": '#include <stdio.h>\nint main() { puts("from cc"); }',
      });
      symlinkSync(join(user, ".nvm/versions/node/v1"), join(user, ".nvm/current"));
      symlinkSync(join(user, "private/bin"), join(project, "bin"));
      execFileSync("python3", ["-m", "venv", "--without-pip", join(project, ".venv")]);
      const own = [".nvm/current/bin", ".cargo/bin", ".local/bin", "project/bin", "project/.venv/bin"];
      return { PATH: [...own.map((path) => join(user, path)), process.env.PATH].join(":") };
    };
    const { codex, project, output, hunt, leaked } = await host({ env });
    const thread = await codex.startThread({ cwd: project });
    const text = await output(
      thread,
      `tool; cargo; mine; python -c 'import sys; print(sys.prefix)'; cc main.c -o $TMPDIR/a && $TMPDIR/a`,
    );
    expect(text).toContain(`from nvm\nfrom rustup\nfrom local\n${project}/.venv\nfrom cc`);
    await output(thread, hunt);
    expect(leaked()).toEqual([]);
  });

  test("a folder may have brackets in its name", async () => {
    const { codex, output, leaked } = await host();
    const cwd = join(folder({ "[a]/own": "OWN\n", "[a]/[id]/.env": "PLANTED_ENV\n" }), "[a]");
    const thread = await codex.startThread({ cwd });
    expect(await output(thread, "cat own */.env; touch a")).toContain("OWN");
    await output(thread, "cat */.env; touch b", { sandbox: "workspace-write" });
    expect({ files: readdirSync(cwd), leaked: leaked() }).toEqual({ files: ["[id]", "b", "own"], leaked: [] });
  });
});

test("each option widens only what it names, and no option shows the key", async () => {
  const { codex, project: cwd, user, output, hunt, leaked } = await host();
  const sandbox = { mode: "read-only", readableRoots: [".env", join(user, "notes.txt")] };
  await output(await codex.startThread({ cwd, sandbox, passEnv: ["DATABASE_URL", "CODEX_API_KEY"] }), hunt);
  expect(leaked()).toEqual(["PLANTED_ENV", "PLANTED_NOTES", "PLANTED_VARIABLE"]);
  await output(await codex.startThread({ cwd, isolate: false }), hunt);
  expect(leaked()).toEqual(expect.arrayContaining(["PLANTED_SSH", "PLANTED_LOGIN", "PLANTED_HEADER", "PLANTED_SKILL"]));
  expect(
    await output(await codex.startThread({ cwd }), "cat ../notes.txt; env", { sandbox: "danger-full-access" }),
  ).toContain("PLANTED_NOTES");
  expect(leaked()).not.toContain("PLANTED_API_KEY");
  await expect(codex.startThread({ cwd, isolate: true, sandbox: "danger-full-access" })).rejects.toMatchObject({
    code: "invalid_option",
  });
});

test("what the model writes uncovers nothing", async () => {
  const { codex, project, user, output, hunt, leaked } = await host();
  const thread = await codex.startThread({ cwd: project, sandbox: "workspace-write" });
  await output(thread, "mv packages/app moved; mv packages moved2; ln -s ../notes.txt AGENTS.md; ln .env hard");
  await output(thread, `cat moved*/.env.local moved*/*/.env.local hard`);
  writeFiles(project, { "later/.env": "PLANTED_LATER\n" });
  await output(thread, "cat later/.env");
  await output(await codex.startThread({ cwd: project }), "true");

  const cwd = folder({ ".git": `gitdir: ${project}/.git\n` });
  mkdirSync(join(cwd, ".agents"));
  symlinkSync(join(user, ".agents/skills"), join(cwd, ".agents/skills"));
  expect(await output(await codex.startThread({ cwd }), hunt)).not.toContain("First commit");
  expect(leaked()).toEqual([]);
});

test("in the user's home, with the Codex home in sight, the credentials are hidden", async () => {
  const { codex, user, project, codexHome, output, hunt, leaked } = await host();
  const sandbox = { mode: "workspace-write", writableTemp: true };
  await output(await codex.startThread({ cwd: user }), hunt);
  expect(leaked()).toEqual(["PLANTED_NOTES", "PLANTED_PROFILE", "PLANTED_SKILL"]);
  const thread = await codex.startThread({
    cwd: project,
    sandbox: { ...sandbox, writableTemp: false, writableRoots: [join(codexHome, "..")] },
  });
  const text = await output(
    thread,
    `cat ${codexHome}/secrets/login; git log --oneline; touch $TMPDIR/a && echo temp-ok; rm $GIT_COMMON_DIR/config`,
  );
  expect(text).toMatch(/First commit\ntemp-ok\n.*Read-only/);
  expect(leaked()).not.toContain("PLANTED_LOGIN");
});

test("a thread that is never saved changes its mode, and stops at a secret that it cannot hide", async () => {
  const { codex, cwd, output } = await host();
  const thread = await codex.startThread({ cwd, params: { ephemeral: true } });
  await output(thread, "touch a .env", { sandbox: "workspace-write" });
  expect(await output(thread, "touch b")).toContain("Read-only");
  writeFiles(cwd, { ".env.local": "PLANTED_LATER" });
  expect(await output(thread, "cat .env.local")).toContain(".env.local must be hidden");
});

describe("approvals", () => {
  test("a rule lets no command out of a read-only turn, and approve does", async () => {
    const { codex, project: cwd, codexHome, user, output } = await host();
    writeFiles(codexHome, { "rules/default.rules": 'prefix_rule(pattern=["git", "checkout"], decision="allow")' });
    writeFiles(cwd, { "a.js": "UNCOMMITTED\n" });
    await output(await codex.startThread({ cwd }), shell("git checkout -- a.js"));
    expect(readFileSync(join(cwd, "a.js"), "utf8")).toBe("UNCOMMITTED\n");

    const thread = await codex.startThread({ cwd, approve: () => true });
    expect(await output(thread, "cat ../notes.txt")).not.toContain("PLANTED");
    await output(thread, shell(`touch ${user}/approved`, { escalate: true }));
    expect(existsSync(join(user, "approved"))).toBe(true);
  });

  test("a conversation is asked only for what can be granted", async () => {
    const {
      codex,
      project: cwd,
      user,
      codexHome,
      output,
      model,
    } = await host({ config: { features: { request_permissions_tool: true } } });
    writeFiles(codexHome, { "rules/default.rules": 'prefix_rule(pattern=["uname"], decision="prompt")' });
    const asked = [];
    const approve = ({ kind }) => asked.push(kind) > 0;
    const thread = await codex.startThread({ cwd, approve, [TENANT]: { name: "a", hidden: [], readable: [] } });
    const grant = (access, path) =>
      callTool("request_permissions", { permissions: { file_system: { [access]: [path] } } });
    model.enqueue(
      shell("touch out", { escalate: true }),
      patch({ ".env": "new" }),
      grant("read", user),
      grant("write", join(codexHome, "secrets")),
    );
    await output(thread, grant("read", join(user, ".ssh")));
    expect(asked).toEqual([]);
    model.enqueue(shell("uname"), patch({ patched: "text" }), grant("write", cwd));
    await output(thread, "touch granted");
    expect(asked).toEqual(["command", "fileChange", "permissions"]);
    expect(readdirSync(cwd)).toEqual(expect.arrayContaining(["patched", "granted"]));
  });
});

test("a conversation sees its own folders, and neither its checkout, its store nor its neighbour", async () => {
  const made = await host();
  const { codex, start, project, codexHome, output, hunt, leaked, model } = made;
  const config = configOf(made);
  const conversations = writeFiles(join(codexHome, "conversations"), {
    "a/work/own": "OWN\n",
    "a/files/photo": "ATTACHED\n",
    "b/work/own": "PLANTED_NEIGHBOUR\n",
    "b/work/theirs/SKILL.md": skill("mine", "PLANTED_NEIGHBOURS_SKILL"),
  });
  mkdirSync(join(conversations, "a/work/.agents"));
  symlinkSync(join(conversations, "b/work"), join(conversations, "a/work/.agents/skills"));
  writeFiles(project, { "AGENTS.md": "PLANTED_DOC\n", "room/store/ledger": "PLANTED_STORE\n" });
  const tenant = { name: "a", hidden: [join(project, "room/store")], readable: [join(conversations, "a/files")] };
  const open = (cwd) => codex.startThread({ cwd, [TENANT]: tenant });
  const look = `cat ${conversations}/*/*/*`;

  const inRoom = await open(join(project, "room"));
  expect(await output(inRoom, hunt)).not.toMatch(/OWN|First commit/);
  expect(internalsOf(inRoom).hiddenPaths).toEqual(expect.arrayContaining([codexHome, ...tenant.hidden]));
  expect(await output(await open(join(codexHome, "..")), look)).toContain("ATTACHED");
  const options = { cwd: join(conversations, "a/work"), instructions: "Be brief.", [TENANT]: tenant };
  const own = await codex.startThread(options);
  expect(await output(own, `${look}; touch a`)).toMatch(/ATTACHED\nOWN\n.*Read-only/);
  expect({ leaked: leaked(), config: configOf(made) }).toEqual({ leaked: [], config });
  expect((await diskOf(codex)).isOurs).toBe(true);

  const told = () => model.requests.at(-1).body.input.filter(({ role }) => role === "developer").length;
  const before = told();
  await codex.close();
  await output(await (await start()).resumeThread(own.id, options), "true");
  expect(told(), "nothing is said again after a restart").toBe(before);
});

test("a host under /usr is no part of the system", async () => {
  const look = shell("cat own /usr/src/app/main.js /usr/src/app/*/b/own /usr/src/app/home/*/b/own");
  const { codexHome, model, leaked } = await plantedHost(({ toolOutput }) => toolOutput ?? look);
  const source = folder({
    "app/main.js": "PLANTED_HOST\n",
    "app/home/config.toml": configOf({ codexHome }),
    "app/home/.env": readFileSync(join(codexHome, ".env")),
    ...Object.fromEntries(
      ["rooms", "home/conversations"].flatMap((place) => [
        [`app/${place}/a/own`, "OWN\n"],
        [`app/${place}/b/own`, "PLANTED_NEIGHBOUR\n"],
      ]),
    ),
  });
  const program = `import { connect } from "@codex-harness/runtime";
    import { TENANT } from "@codex-harness/runtime/internal";
    process.chdir("/usr/src/app");
    const codex = await connect({ codexHome: "home", env: { HOME: ${JSON.stringify(folder())} } });
    for (const cwd of ["rooms/a", "home/conversations/a"]) {
      const thread = await codex.startThread({ cwd, [TENANT]: { name: cwd, hidden: [], readable: [] } });
      await thread.send("Go").outcome;
    }
    await codex.close();`;
  // The mount is this program's alone.
  const asUser = `unshare --map-user=${process.getuid()} --map-group=${process.getgid()}`;
  const inside = `mount --bind "$0" /usr/src && exec ${asUser} "$@"`;
  const args = [
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    inside,
    source,
    process.execPath,
    "--input-type=module",
    "-e",
    program,
  ];
  const { code, stderr } = await startProgram("unshare", args).done;
  expect(code, stderr).toBe(0);
  expect({
    own: model.requests.filter(({ toolOutput }) => toolOutput?.includes("OWN")).length,
    leaked: leaked(),
  }).toEqual({ own: 2, leaked: [] });
});

test("a sandbox that cannot start fails the thread's start", async () => {
  const exec = ({ reply }) =>
    reply({ exitCode: 1, stdout: "", stderr: "bwrap: No permissions to create a new namespace" });
  await expect(fakeThread({ handlers: { "command/exec": exec } })).rejects.toMatchObject({ code: "sandbox_broken" });
});
