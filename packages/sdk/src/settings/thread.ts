import { resolve } from "node:path";
import { checkKinds, existingFolder, type Shape } from "@codex-harness/internal";
import { CodexError, type ConfigReadResponse, type Sandbox, type ThreadStartParams } from "@codex-harness/protocol";
import type { Codex, ThreadOptions as RuntimeOptions, TurnSettings } from "@codex-harness/runtime";
import type { ThreadOptions } from "../api/options.js";
import { execHas } from "../versions.js";
import { withoutNulls } from "./nulls.js";
import { type Permissions, permissionsFor } from "./permissions.js";
import { repositoryOf } from "./repository.js";
import { sandboxFor } from "./sandbox.js";

export type CheckedThreadOptions = ThreadOptions & { workingDirectory: string };

export type Opening = RuntimeOptions<Pick<ThreadStartParams, "runtimeWorkspaceRoots">> & {
  /** A built-in profile, which each turn must name so that Codex stores it with the thread. */
  profile: string | undefined;
};

const THREAD_OPTIONS: Shape<ThreadOptions> = {
  model: "string",
  threadSource: "string",
  sandboxMode: "string",
  workingDirectory: "string",
  skipGitRepoCheck: "boolean",
  modelReasoningEffort: "string",
  networkAccessEnabled: "boolean",
  webSearchMode: "string",
  webSearchEnabled: "boolean",
  approvalPolicy: "string",
  additionalDirectories: "array",
};

/** A copy of the options as they are now, with an absolute working folder. */
export function checkThreadOptions(given: ThreadOptions): CheckedThreadOptions {
  const options = withoutNulls(given);
  checkKinds(options, THREAD_OPTIONS);
  const workingDirectory = existingFolder("workingDirectory", options.workingDirectory || ".");
  if (!options.skipGitRepoCheck && !repositoryOf(workingDirectory)) {
    // Programs match on the first sentence, which is that of `codex exec`.
    const message = `Not inside a trusted directory and --skip-git-repo-check was not specified. ${workingDirectory} is in no git repository: set skipGitRepoCheck to work there.`;
    throw new CodexError("invalid_option", message);
  }
  return { ...options, workingDirectory, additionalDirectories: options.additionalDirectories?.slice() };
}

/** What to open a thread with, so that it behaves as under `codex exec`. */
export async function openingOptions(
  codex: Codex,
  options: CheckedThreadOptions,
  { settings, threadId, tmpdir }: { settings: ConfigReadResponse; threadId: string | null; tmpdir: string | undefined },
): Promise<Opening> {
  const { workingDirectory: cwd, webSearchEnabled } = options;
  requireRules(codex);
  const permissions = await permissionsFor(codex, options, { cwd, settings, threadId });
  const sandbox = sandboxFor(permissions, tmpdir);
  const searchSwitch = webSearchEnabled === undefined ? undefined : webSearchEnabled ? "live" : "disabled";
  return {
    cwd,
    // Without one, a resumed thread would keep its last model, where `codex exec` goes back to the config's.
    model: options.model || settings.config.model || undefined,
    sandbox,
    profile: execHas("storedPermissions", codex.version) ? permissions.activePermissionProfile?.id : undefined,
    isolate: false,
    params: { runtimeWorkspaceRoots: [cwd, ...extraRoots(options, sandbox).map((path) => resolve(cwd, path))] },
    ...approvalsFor(permissions, codex.version),
    config: {
      model_reasoning_effort: options.modelReasoningEffort || undefined,
      web_search: options.webSearchMode || searchSwitch,
    },
    stallMs: Infinity,
  };
}

/** The folders that the model is told of, besides the working one. */
function extraRoots({ additionalDirectories = [] }: ThreadOptions, sandbox: Sandbox): string[] {
  return (
    (typeof sandbox === "object" && sandbox.mode === "workspace-write" && sandbox.writableRoots) ||
    additionalDirectories
  );
}

/** A server runs on without rules that it cannot read, and so allows what they forbid. `codex exec` refuses. */
function requireRules({ configWarnings }: Codex): void {
  const broken = configWarnings.find(({ path }) => path?.endsWith(".rules"));
  if (broken) throw new CodexError("invalid_config", broken.message, { details: { path: broken.path } });
}

/** Unless a model reviews them, requests for approval are declined. */
function approvalsFor({ approvalPolicy, approvalsReviewer }: Permissions, version: string | undefined): TurnSettings {
  return approvalsReviewer === "user" && !execHas("approvalPolicy", version)
    ? {}
    : { approvalsReviewer, approvalPolicy };
}
