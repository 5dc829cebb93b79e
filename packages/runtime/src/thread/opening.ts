import type { ThreadResumeParams } from "@codex-harness/protocol";
import type { ProfileParams } from "../sandbox/profile.js";

/** What a thread is loaded with. Codex reads it only while it loads the thread. */
export type Opening = Omit<ThreadResumeParams, "threadId">;

const RESUMABLE = [
  "approvalPolicy",
  "approvalsReviewer",
  "baseInstructions",
  "config",
  "cwd",
  "developerInstructions",
  "model",
  "modelProvider",
  "permissions",
  "personality",
  "runtimeWorkspaceRoots",
  "sandbox",
  "serviceTier",
] satisfies (keyof Opening)[];

/** The fields of a start or a fork that a resume takes too. */
export function resumable(params: Opening): Opening {
  return Object.fromEntries(RESUMABLE.filter((name) => name in params).map((name) => [name, params[name]]));
}

/** A request takes a profile in place of a sandbox. */
export function withProfile<Params extends Opening>(params: Params, profile: ProfileParams | undefined): Params {
  if (!profile) return params;
  return {
    ...params,
    sandbox: undefined,
    permissions: profile.permissions,
    config: { ...params.config, ...profile.config },
  };
}
