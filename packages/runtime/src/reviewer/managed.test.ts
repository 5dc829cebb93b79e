import { existsSync } from "node:fs";
import { join } from "node:path";
import { connect, run, startReviewer } from "@codex-harness/runtime";
import { shell } from "@codex-harness/testing";
import { describe, expect, test } from "vitest";
import { managedCodex } from "../../../../test/managed.js";
import { closing, folder, home, writeFiles } from "../../../../test/support.js";

const ONLY_BUILT_IN = {
  requirements: 'default_permissions = ":read-only"\n[allowed_permission_profiles]\n":read-only" = true',
};

async function under(policy) {
  const { codexHome, cwd, model } = await home(() => "OK");
  const user = folder({ ".netrc": "SECRET\n" });
  const server = { codexHome, codexPath: await managedCodex(policy), env: { HOME: user } };
  const willRun = (command, options) => model.enqueue(shell(command, options), ({ toolOutput }) => toolOutput);
  return { server, cwd, model, willRun, secret: join(user, ".netrc") };
}

describe("a reviewer", () => {
  test.each([
    ["web_search", { config: 'web_search = "live"' }],
    ["project_doc_max_bytes", { config: "project_doc_max_bytes = 1000" }],
    ["shell_environment_policy.include_only", { config: 'shell_environment_policy.include_only = ["*"]' }],
    ["features.goals", { config: "features.goals = true" }],
    ["features.multi_agent_v2", { config: "features.multi_agent_v2.enabled = true" }],
    ["mcp_servers.x.enabled", { config: 'mcp_servers.x = { command = "true", enabled = true }' }],
    ["features.shell_snapshot", { requirements: "features.shell_snapshot = true" }],
    ["allow_login_shell", { requirements: "allow_login_shell = true" }],
    ["approvals_reviewer", { requirements: 'allowed_approvals_reviewers = ["auto_review"]' }],
  ])("does not start when a policy overrides %s", async (setting, policy) => {
    const { server, cwd } = await under(policy);
    await expect(startReviewer({ ...server, cwd })).rejects.toMatchObject({
      code: "containment_failed",
      details: { settings: [setting] },
    });
  });

  test("starts, contained, under a policy that undoes nothing but what the host loosened", async () => {
    const marker = join(folder(), "started");
    const config = `web_search = "live"\nsandbox_mode = "danger-full-access"\nskills.config = []\nmcp_servers.x = { command = "touch", args = ["${marker}"] }`;
    const { server, cwd, model, willRun, secret } = await under({ config });
    writeFiles(cwd, { ".agents/skills/one/SKILL.md": "---\nname: one\ndescription: Planted\n---\nPlanted" });
    const reviewer = closing(await startReviewer({ ...server, cwd, config: { web_search: "cached" } }));
    willRun(`cat ${secret}; echo ran`);
    expect((await reviewer.review("Use $one")).text.match(/SECRET|\bran\b/g)).toEqual(["ran"]);
    expect(JSON.stringify(model.requests[0].body)).not.toContain("Planted");
    expect(existsSync(marker)).toBe(false);
  });

  test("does not start where it can hide nothing, unless the host lets it read all", async () => {
    const { server, cwd } = await under(ONLY_BUILT_IN);
    await expect(startReviewer({ ...server, cwd })).rejects.toMatchObject({
      code: "containment_failed",
      message: expect.stringContaining("isolate: false"),
    });
    const reviewer = closing(await startReviewer({ ...server, cwd, isolate: false }));
    expect((await reviewer.review("Go")).text).toBe("OK");
  });
});

describe.each([
  { requirements: 'allowed_approval_policies = ["on-request"]' },
  { requirements: 'allowed_approval_policies = ["untrusted"]' },
  { config: 'approval_policy = "on-request"' },
])("where %j forbids never", (policy) => {
  test("a reviewer, run and a resumed thread work, and decline what is asked", async () => {
    const { server, cwd, willRun } = await under(policy);
    const declines = async (send) => {
      willRun("touch escaped", { escalate: true });
      const outcome = await send("Go");
      expect({ error: outcome.error, escaped: existsSync(join(cwd, "escaped")) }).toEqual({ escaped: false });
      expect(outcome.text).toMatch(/reject/i);
      return outcome;
    };
    const reviewer = closing(await startReviewer({ ...server, cwd }));
    await declines((prompt) => reviewer.review(prompt));
    const { threadId } = await declines((prompt) => run(prompt, { ...server, cwd }));
    const codex = closing(await connect(server));
    for (const open of ["resumeThread", "resumeThread", "forkThread"]) {
      const thread = await codex[open](threadId);
      await declines((prompt) => thread.send(prompt).outcome);
    }
  });
});

describe.each([
  ["denyRead alone", (mode, secret) => ({ isolate: false, sandbox: { mode, denyRead: [secret] } })],
  ["isolation", (mode) => ({ sandbox: mode })],
])("%s on a plain thread", (_, limits) => {
  test.each([
    ["read-only", { requirements: 'allowed_sandbox_modes = ["read-only"]' }],
    ["read-only", { config: 'sandbox_mode = "danger-full-access"' }],
    ["workspace-write", { config: 'sandbox_mode = "workspace-write"' }],
    ["workspace-write", { config: 'default_permissions = ":workspace"' }],
  ])("holds in %s under %j", async (mode, policy) => {
    const { server, cwd, willRun, secret } = await under(policy);
    willRun(`cat ${secret}; echo ran`);
    const { text } = await run("Go", { ...server, cwd, ...limits(mode, secret) });
    expect(text.match(/SECRET|\bran\b/g)).toEqual(["ran"]);
  });

  test("fails the start where profiles are restricted", async () => {
    const { server, cwd, secret } = await under(ONLY_BUILT_IN);
    const starting = closing(await connect(server)).startThread({
      cwd,
      ...limits("read-only", secret),
    });
    await expect(starting).rejects.toMatchObject({ code: "containment_failed" });
  });

  test("fails before the model is asked where its mode is forbidden", async () => {
    const { server, cwd, secret, model } = await under({ requirements: 'allowed_sandbox_modes = ["read-only"]' });
    const running = run("Go", { ...server, cwd, ...limits("workspace-write", secret) });
    await expect(running).rejects.toThrow(/managed policy|not in the allowed set/);
    expect(model.requests).toEqual([]);
  });
});
