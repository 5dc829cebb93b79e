// What Docker and Kubernetes do to a process, staged in namespaces.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { shell } from "@codex-harness/testing";
import { expect, test, vi } from "vitest";
import { CLI, folder, home, start } from "../support.js";

// Each test starts up to ten servers.
vi.setConfig({ testTimeout: 300_000 });

/** A guarded turn of a plain thread and of a bot, which each give their answer or their error. */
const HOST = `
import { createBridge, fileStore } from "@codex-harness/bridge";
import { run } from "@codex-harness/runtime";
const { codexHome, cwd, store, jobs } = JSON.parse(process.env.GIVEN);
const options = { cwd, sandbox: "workspace-write", hooks: { beforeToolCall() {} } };
async function bot(codex) {
  const bridge = await createBridge({ ...options, codex, store: fileStore(store) });
  return bridge.conversation("room").send("Go").finally(() => bridge.close());
}
const all = {
  run: () => run("Go", { ...options, codexHome }),
  notIsolated: () => run("Go", { ...options, codexHome, isolate: false }),
  noSandbox: () => run("Go", { cwd, codexHome, sandbox: "danger-full-access" }),
  bot: () => bot({ codexHome }),
  runInUsersHome: () => run("Go", { ...options, config: { "features.plugins": false } }),
  botInUsersHome: () => bot({ config: { "features.plugins": false } }),
};
const results = {};
for (const job of jobs) {
  const { text, error } = await all[job]().catch((error) => ({ error }));
  results[job] = error ? error.code + ": " + error.message : text;
}
console.log(JSON.stringify(results));`;

const WORKED = expect.stringMatching(/Output:\nwritten\nprivate\n$/);
// As in a container, the host cannot undo what was set up for it.
const AS_A_USER = "exec unshare -U --map-user=54321 --map-group=54321";

/** `setUp` runs as root of new namespaces, and ends with the start of a command. */
async function container(setUp, { flags = [], env } = {}) {
  const command = shell("echo written > a && cat a && cp a $(mktemp) && echo private");
  const { codexHome, cwd } = await home(({ toolOutput }) => toolOutput ?? command);
  // Codex keeps a folder for each user id in TMPDIR.
  const own = { HOME: folder(), TMPDIR: folder(), CODEX_HOME: undefined, XDG_DATA_HOME: undefined, ...env };
  const inside = (args, more) =>
    start("unshare", ["-Urm", ...flags, "sh", "-ec", `${setUp} "$@"`, "sh", process.execPath, ...args], {
      env: { ...own, ...more },
    }).done;
  return {
    async host(...jobs) {
      const GIVEN = JSON.stringify({ codexHome, cwd, store: folder(), jobs });
      const { code, stdout, stderr } = await inside(["--input-type=module", "-e", HOST], { GIVEN });
      expect(code, stderr).toBe(0);
      return { ...JSON.parse(stdout), stderr };
    },
    async doctor() {
      const { stdout, stderr } = await inside([CLI, "doctor", "--json", "--codex-home", codexHome, "--cwd", cwd]);
      expect(stdout, stderr).not.toBe("");
      const rows = JSON.parse(stdout).checks.map(({ name, status, message }) => [name, `${status}: ${message}`]);
      return Object.fromEntries(rows);
    },
  };
}

test("turns work with a masked /proc, as process 1, with no home and with a very long TMPDIR", async () => {
  const TMPDIR = join(folder(), "long".repeat(50));
  mkdirSync(TMPDIR);
  const { host, doctor } = await container(`mount -t tmpfs -o ro none /proc/sys/fs; ${AS_A_USER}`, {
    flags: ["-pf", "--mount-proc", "--kill-child"],
    env: { HOME: undefined, TMPDIR },
  });
  expect(await host("run", "bot", "runInUsersHome", "botInUsersHome")).toEqual({
    run: WORKED,
    bot: WORKED,
    runInUsersHome: expect.stringMatching(/^folder_not_found: .*no home.*Set HOME, or give codexHome/),
    botInUsersHome: expect.stringMatching(/^folder_not_found: .*no home.*Set HOME, or give codex\.codexHome/),
    stderr: expect.stringMatching(/process 1.*--init/),
  });
  expect(await doctor()).toMatchObject({
    sandbox: expect.stringMatching(/^ok/),
    machine: expect.stringMatching(/^warning: .*process 1.*\n.*\/proc are masked.*\n.*no home.*\nTMPDIR is too long/),
  });
});

test("where user namespaces are forbidden, a sandboxed start fails and names the ways out", async () => {
  const { host, doctor } = await container(`echo 1 > /proc/sys/user/max_user_namespaces; ${AS_A_USER}`);
  const refused = expect.stringMatching(/^sandbox_broken: .*user namespaces.*seccomp=unconfined.*danger-full-access/s);
  expect(await host("run", "notIsolated", "bot", "noSandbox")).toMatchObject({
    run: refused,
    notIsolated: refused,
    bot: refused,
    noSandbox: WORKED,
  });
  expect((await doctor()).sandbox).toMatch(/^failed: .*user namespaces/s);
});

test("with a TMPDIR and a home that cannot be written, the start fails and names them", async () => {
  const { host, doctor } = await container(
    `mount -t tmpfs -o ro none "$TMPDIR"; mount -t tmpfs -o ro none "$HOME"; ${AS_A_USER}`,
  );
  const refused = expect.stringMatching(/^sandbox_broken: .*Set TMPDIR to a writable one/s);
  expect(await host("run", "notIsolated", "botInUsersHome")).toMatchObject({
    run: refused,
    notIsolated: refused,
    botInUsersHome: expect.stringMatching(/^folder_not_found: .*Set HOME to a writable folder/),
  });
  expect(await doctor()).toMatchObject({
    sandbox: expect.stringMatching(/^failed: .*Set TMPDIR/),
    machine: expect.stringMatching(/^warning: .*Set TMPDIR to a writable folder/s),
  });
});
