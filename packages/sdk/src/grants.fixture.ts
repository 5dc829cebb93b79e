// What a command can write and reach under an official SDK and under ours, in a world made of one choice from each table.
import { execFileSync } from "node:child_process";
import { appendFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import * as ours from "@codex-harness/sdk";
import { shell } from "@codex-harness/testing";
import * as pinned from "@openai/codex-sdk";
import * as newest from "codex-sdk-newest";
import { stringify } from "smol-toml";
import { expect } from "vitest";
import { codexVersion, configOf, folder, writeFiles } from "../../../test/support.js";
import { setUp } from "./both.fixture.js";

const official = (await codexVersion()) === "0.146.0" ? pinned : newest;
const NO_TEMP = { exclude_slash_tmp: true, exclude_tmpdir_env_var: true };
const OWN_PROFILE = { default_permissions: "mine", permissions: { mine: { extends: ":read-only" } } };

// Every folder of a test lies in /tmp, so only a world that closes /tmp tells them apart.
const closed = (more) => ({ sandbox_workspace_write: { ...NO_TEMP, ...more } });

export const HOMES = {
  plain: closed(),
  writable: { sandbox_mode: "workspace-write", ...closed({ network_access: true }) },
  "only TMPDIR": { sandbox_mode: "workspace-write", ...closed({ exclude_tmpdir_env_var: false }) },
  "full access": { sandbox_mode: "danger-full-access", ...closed() },
  "full profile": { default_permissions: ":danger-full-access", ...closed() },
  "workspace profile": { default_permissions: ":workspace", ...closed({ network_access: true }) },
  "own profile": { ...OWN_PROFILE, ...closed() },
};

export const PLACES = {
  unknown: {},
  "unknown, behind a link": { at: "link" },
  untrusted: { trust: "untrusted" },
  "trusted, in a worktree": { trust: "trusted", at: "worktree" },
  "trusted, in a subfolder behind a link": { trust: "trusted", at: "link", inner: "sub" },
  "trusted, and read-only by its own word": { trust: "trusted", project: { sandbox_mode: "read-only" } },
  "unknown, and offline by its own word": { project: { sandbox_workspace_write: { network_access: false } } },
  "untrusted, and open by its own word": { trust: "untrusted", project: { sandbox_mode: "danger-full-access" } },
};

export const CONFIGS = {
  none: {},
  "read-only": { sandbox_mode: "read-only" },
  "read-only profile": { default_permissions: ":read-only" },
  "workspace profile": { default_permissions: ":workspace" },
  "a further root": { sandbox_mode: "workspace-write", sandbox_workspace_write: { writable_roots: ["../extra"] } },
};

export const OPTIONS = {
  none: {},
  "read-only": { sandboxMode: "read-only", networkAccessEnabled: true },
  writable: { sandboxMode: "workspace-write" },
  "more, with no mode": { networkAccessEnabled: true, additionalDirectories: ["../extra"] },
};

function prepare({ cwd, codexHome }, { trust, at, inner = "", project }) {
  const root = writeFiles(dirname(cwd), { "extra/.keep": "", "outside/.keep": "", "work/sub/.keep": "" });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd });
  if (trust)
    appendFileSync(join(codexHome, "config.toml"), `\n${stringify({ projects: { [cwd]: { trust_level: trust } } })}`);
  if (project) writeFiles(cwd, { ".codex/config.toml": stringify(project) });
  if (at === "link") symlinkSync(cwd, join(root, at));
  if (at === "worktree") {
    git("commit", "-qm", "First", "--allow-empty");
    git("worktree", "add", "-q", join(root, at));
  }
  return { root, workingDirectory: join(root, at ?? "work", inner) };
}

/** The grants of two turns and of a third that names no options, or the error. */
async function grantsUnder(sdk, { home = "plain", place = "unknown", config = "none", options = "none" }) {
  let probe = "";
  const world = await setUp(
    ({ toolOutput }) => toolOutput ?? shell(probe),
    { config: HOMES[home], codeMode: false },
    sdk,
  );
  const { root, workingDirectory } = prepare(world, PLACES[place]);
  const TMPDIR = folder();
  const targets = { cwd: ".", git: `${world.cwd}/.git`, extra: `${root}/extra`, outside: `${root}/outside`, TMPDIR };
  probe = [
    // Codex would mix the two streams within a line.
    "exec 2>/dev/null",
    ...Object.entries(targets).map(([name, path]) => `touch ${path}/made && echo CAN-${name}`),
    // The only server that it calls is this world's scripted model.
    `(: </dev/tcp/127.0.0.1/${new URL(world.model.url).port}) && echo CAN-network`,
    "echo CAN-run",
  ].join("; ");
  const env = { ...world.options.env, TMPDIR };
  const thread = world.start({ workingDirectory, ...OPTIONS[options] }, { env, config: CONFIGS[config] });
  const turn = async (on) => (await on.run("Try")).finalResponse.match(/(?<=^CAN-)\w+/gm) ?? [];
  const before = configOf(world);
  try {
    const grants = { first: await turn(thread), second: await turn(thread) };
    const bare = await turn(world.resume(thread.id, { workingDirectory }, { env })).catch((error) => {
      // Without the options, such a home's profile applies again.
      if (home !== "own profile" || error.code !== "invalid_config") throw error;
      return [];
    });
    return { grants, bare, editedConfig: configOf(world) !== before };
  } catch (error) {
    return { error };
  }
}

/** Asserts that ours grants the same or refuses, and gives its grants, or "refused". */
export async function compareGrants(choice) {
  const [expected, actual] = await Promise.all([official, ours].map((sdk) => grantsUnder(sdk, choice)));
  if (actual.error) {
    expect(actual.error).toMatchObject({ code: "invalid_config" });
    // Refusing everything would pass too.
    const mayRefuse = expected.error || choice.home === "own profile" || choice.place?.startsWith("unknown, and");
    expect(mayRefuse, actual.error.message).toBeTruthy();
    return "refused";
  }
  const { grants, editedConfig } = actual;
  expect({ grants, editedConfig }, expected.error?.message).toEqual({ grants: expected.grants, editedConfig: false });
  // This may be less, since we have stored no trust.
  expect(expected.bare).toEqual(expect.arrayContaining(actual.bare));
  // In an untrusted project a newer Codex asks before any command, which is declined.
  if (official === pinned || !choice.place?.startsWith("untrusted")) expect(grants.first).toContain("run");
  return actual.grants.first;
}
