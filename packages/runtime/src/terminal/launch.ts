import { join, resolve } from "node:path";
import {
  abortError,
  checkOptions,
  Log,
  mergeConfig,
  nestConfig,
  onAbort,
  redactor,
  userHome,
} from "@codex-harness/internal";
import { CodexError, sandboxMode, sandboxPolicy } from "@codex-harness/protocol";
import { type ConfigOverrides, resolveCodex } from "@codex-harness/transport";
import { Descendants, overrideArguments, serverEnvironment, splitSecrets } from "@codex-harness/transport/internal";
import type { IPty } from "@lydell/node-pty";
import { keepingKey } from "../client/api-key.js";
import { realFolder } from "../reviewer/containment.js";
import { REVIEWER_OPTIONS } from "../reviewer/options.js";
import { checkSandboxOption } from "../sandbox/resolve.js";
import type { LaunchRequest, Session } from "../session.js";
import { confineTerminal, type TerminalConfinement } from "./confinement.js";
import { declineModelOffers } from "./model-offers.js";
import { ThrowawayProfile } from "./profile.js";
import { Rollout } from "./rollout.js";
import { TerminalSession } from "./session.js";

/** Runs Codex's terminal UI, and resolves once it takes prompts. docs/reviewers.md says what it cannot promise. */
export async function launchPty(given: LaunchRequest): Promise<Session> {
  checkRequest(given);
  const cwd = realFolder(given.cwd);
  const request = keepingKey(given);
  const { signal, prompt, closeGraceMs = 3000, requestTimeoutMs = 60_000 } = request;
  const env = serverEnvironment(request);
  const log = new Log(request.logger, redactor(env, request.config));
  const [path, { spawn }] = await Promise.all([resolveCodex(request), loadPty()]);
  const codexHome = resolve(cwd, env.CODEX_HOME || join(env.HOME ?? userHome("give codexHome"), ".codex"));
  const profile = new ThrowawayProfile(codexHome, log);
  const [noOffers, confinement] = await Promise.all([
    declineModelOffers(path, { cwd, env, signal }, log),
    confineTerminal(request, cwd),
  ]);
  const cleanUp = (): Promise<unknown> => Promise.all([profile.clear(), confinement.release()]);
  const descendants = new Descendants(log);
  let pty: IPty;
  try {
    const settings = Object.entries(settingsFor(request, confinement, noOffers));
    // Only what the host gave can be secret.
    const sections = Object.keys(splitSecrets(request.config).secret);
    const isSecret = ([key]: [string, unknown]): boolean => sections.includes(key.split(".")[0] as string);
    const open = Object.fromEntries(settings.filter((setting) => !isSecret(setting)));
    const args = [
      "--profile",
      profile.name,
      ...flagsFor(request, cwd, confinement),
      ...overrideArguments({ ...open, ...confinement.profile?.config }),
    ];
    await profile.keep(nestConfig(Object.fromEntries(settings.filter(isSecret))));
    pty = spawn(path, args, { cwd, cols: 120, rows: 40, env: { ...env, [descendants.marker]: "1" } });
  } catch (error) {
    await cleanUp();
    throw error;
  }
  descendants.follow(pty.pid);

  const parts = { descendants, log, cleanUp, rollout: new Rollout(codexHome) };
  const session = new TerminalSession(pty, { ...parts, closeGraceMs, patienceMs: requestTimeoutMs });
  request.reaper?.watch(session);
  const stopListening = onAbort(signal, () => void session.close(abortError("The launch", signal)));
  try {
    await session.started();
    // Most is saved at start, and a host that is killed could not remove it later.
    if (!profile.isNeeded) await profile.clear();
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
  "ephemeral",
  "apiKey",
  "maxTokens",
  "maxSteps",
  "timeoutMs",
  "stallMs",
] satisfies (keyof LaunchRequest)[];

function checkRequest(request: LaunchRequest): void {
  checkOptions(request, { ...REVIEWER_OPTIONS, kind: "string", approvalPolicy: "string" }, "a launch");
  checkSandboxOption(request.sandbox);
  const name =
    NEEDS_APP_SERVER.find((one) => request[one]) ??
    (request.kind !== "review" && request.allowMcpServers && "allowMcpServers");
  if (name)
    throw new CodexError("invalid_option", `The PTY launcher cannot honour ${name}. Only a review on app-server can.`);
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

function settingsFor(
  request: LaunchRequest,
  { config, profile }: TerminalConfinement,
  defaults: ConfigOverrides,
): ConfigOverrides {
  const { sandbox = "read-only", model, effort } = request;
  return mergeConfig(
    defaults,
    // Showing a tooltip makes the UI save a note of that.
    { check_for_update_on_startup: false, "tui.show_tooltips": false },
    config,
    { model, model_reasoning_effort: effort },
    profile ? {} : sandboxSettings(sandbox),
    { "tui.terminal_title": ["run-state", "thread-id"] },
  );
}

function flagsFor(
  { sandbox = "read-only", approvalPolicy = "never" }: LaunchRequest,
  cwd: string,
  { profile }: TerminalConfinement,
): string[] {
  // The flag would take the profile's place.
  const mode = profile ? [] : ["--sandbox", sandboxMode(sandbox)];
  return ["--cd", cwd, ...mode, `--ask-for-approval=${approvalPolicy}`, "--no-alt-screen"];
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
