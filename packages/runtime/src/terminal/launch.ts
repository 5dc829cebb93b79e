import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { abortError, checkOptions, Log, onAbort, redactor } from "@codex-harness/internal";
import { CodexError, sandboxMode, sandboxPolicy } from "@codex-harness/protocol";
import { type ConfigOverrides, resolveCodex } from "@codex-harness/transport";
import { Descendants, overrideArguments, serverEnvironment } from "@codex-harness/transport/internal";
import { distrust, realFolder } from "../reviewer/containment.js";
import { REVIEWER_OPTIONS } from "../reviewer/options.js";
import { checkSandboxOption, detailOf, limitsReads } from "../sandbox/resolve.js";
import type { LaunchRequest, Session } from "../session.js";
import { mergeConfig } from "../thread/config.js";
import { declineModelOffers } from "./model-offers.js";
import { ThrowawayProfile } from "./profile.js";
import { Rollout } from "./rollout.js";
import { TerminalSession } from "./session.js";

/** Runs Codex's terminal UI, and resolves once it takes prompts. docs/launcher.md says what it cannot promise. */
export async function launchPty(request: LaunchRequest): Promise<Session> {
  checkOptions(request, { ...REVIEWER_OPTIONS, kind: "string", approvalPolicy: "string" }, "a launch");
  const { signal, prompt, closeGraceMs = 3000, requestTimeoutMs = 60_000 } = request;
  const cwd = realFolder(request.cwd);
  const env = serverEnvironment(request);
  const log = new Log(request.logger, redactor(env, request.config));
  checkRequest(request, log);
  const [path, { spawn }] = await Promise.all([resolveCodex(request), loadPty()]);
  const codexHome = resolve(cwd, env.CODEX_HOME || join(env.HOME ?? homedir(), ".codex"));
  const profile = new ThrowawayProfile(codexHome, log);
  const noOffers = await declineModelOffers(path, { cwd, env, signal }, log);
  const args = ["--profile", profile.name, ...(await argumentsFor(request, cwd, noOffers))];
  const descendants = new Descendants(log);
  const pty = spawn(path, args, { cwd, cols: 120, rows: 40, env: { ...env, [descendants.marker]: "1" } });
  descendants.follow(pty.pid);

  const parts = { descendants, log, profile, rollout: new Rollout(codexHome) };
  const session = new TerminalSession(pty, { ...parts, closeGraceMs, patienceMs: requestTimeoutMs });
  request.reaper?.watch(session);
  const stopListening = onAbort(signal, () => void session.close(abortError("The launch", signal)));
  try {
    await session.started();
    // Most is saved at start, and a host that is killed could not remove it later.
    await profile.clear();
    if (prompt !== undefined) await session.send(prompt);
    return session;
  } catch (error) {
    await session.close();
    throw error;
  } finally {
    stopListening();
  }
}

const NEEDS_APP_SERVER = [
  "hooks",
  "allowMcpServers",
  "passEnv",
  "apiKey",
  "maxTokens",
  "maxSteps",
  "timeoutMs",
  "stallMs",
] satisfies (keyof LaunchRequest)[];

function checkRequest(request: LaunchRequest, log: Log): void {
  const advice = "Only a review on app-server can.";
  checkSandboxOption(request.sandbox);
  if (limitsReads(detailOf(request.sandbox))) {
    throw new CodexError("containment_failed", `The PTY launcher cannot honour denyRead or readableRoots. ${advice}`);
  }
  for (const name of NEEDS_APP_SERVER) {
    if (request[name] !== undefined) log.warnOnce(`The PTY launcher cannot honour ${name}, and ignores it. ${advice}`);
  }
}

async function loadPty(): Promise<typeof import("@lydell/node-pty")> {
  try {
    return await import("@lydell/node-pty");
  } catch (cause) {
    const message =
      'The PTY launcher needs a terminal library. Run "npm install @lydell/node-pty", or select app-server.';
    throw new CodexError("no_terminal", message, { cause });
  }
}

async function argumentsFor(request: LaunchRequest, cwd: string, defaults: ConfigOverrides): Promise<string[]> {
  const { sandbox = "read-only", approvalPolicy = "never", model, effort, instructions } = request;
  const config = mergeConfig(
    defaults,
    // Showing a tooltip makes the UI save a note of that.
    { check_for_update_on_startup: false, "tui.show_tooltips": false },
    request.config,
    { model, model_reasoning_effort: effort, developer_instructions: instructions },
    sandboxSettings(sandbox),
    // With no word on trust, the UI would stop to ask.
    distrust(cwd),
    { "tui.terminal_title": ["run-state", "thread-id"] },
  );
  const policy = ["--sandbox", sandboxMode(sandbox), `--ask-for-approval=${approvalPolicy}`];
  return ["--cd", cwd, ...policy, "--no-alt-screen", ...(await overrideArguments(config))];
}

function sandboxSettings(sandbox: NonNullable<LaunchRequest["sandbox"]>): ConfigOverrides {
  const policy = sandboxPolicy(sandbox);
  if (policy.type !== "workspaceWrite") return {};
  return {
    sandbox_workspace_write: {
      network_access: policy.networkAccess,
      writable_roots: policy.writableRoots,
      exclude_slash_tmp: policy.excludeSlashTmp,
      exclude_tmpdir_env_var: policy.excludeTmpdirEnvVar,
    },
  };
}
