import { mergeConfig } from "@codex-harness/internal";
import { CodexError, type ParamsOf, type ResultOf, type ThreadResumeParams } from "@codex-harness/protocol";
import type { Connection, RequestArguments } from "@codex-harness/transport";
import type { Plan } from "../confinement/confinement.js";

/** What a thread is loaded with. Codex reads it only while it loads the thread. */
export interface Opening extends Omit<ThreadResumeParams, "threadId"> {
  /** Fields that the pin lacks. They go with every load, since Codex ignores those that only a start takes. */
  newer?: object;
}

export type Requests = Pick<Connection, "request" | "requestUnchecked">;

export type OpeningMethod = "thread/start" | "thread/resume" | "thread/fork";

export function requestOpening<Method extends OpeningMethod>(
  connection: Requests,
  method: Method,
  { newer, ...params }: ParamsOf<Method> & Pick<Opening, "newer">,
): Promise<ResultOf<Method>> {
  const options = { needs: ["thread.id"] };
  return newer
    ? (connection.requestUnchecked(method, { ...newer, ...params }, options) as Promise<ResultOf<Method>>)
    : connection.request(method, ...([params, options] as unknown as RequestArguments<Method>));
}

const RESUMABLE = [
  "approvalPolicy",
  "approvalsReviewer",
  "baseInstructions",
  "config",
  "cwd",
  "developerInstructions",
  "model",
  "modelProvider",
  "newer",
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

/** A request takes a profile in place of a sandbox. Each turn names the roots that it may write. */
export function confined(params: Opening, { profile, config, workspaceRoots, cwd }: Plan): Opening {
  // A newer Codex would go back to the roots of an earlier turn, which may be none.
  const usual = params.runtimeWorkspaceRoots ?? (cwd === undefined ? undefined : [cwd]);
  return {
    ...params,
    ...(profile && { sandbox: undefined, permissions: profile.permissions }),
    // Codex checks a patch against the roots as they are spelt, and those are real paths.
    ...(workspaceRoots && cwd && { cwd }),
    runtimeWorkspaceRoots: workspaceRoots ? [] : usual,
    config: { ...mergeConfig(params.config ?? undefined, config), ...profile?.config },
  };
}

/** These raw fields would undo a list of what can be read, or be undone by it. */
export function refuseOwnProfile(params: object = {}): void {
  const [name] =
    Object.entries(params).find(([key, value]) => /^(permissions|runtimeWorkspaceRoots|cwd)$/.test(key) && value) ?? [];
  if (name) throw new CodexError("invalid_option", `params.${name} needs isolate: false and no readableRoots.`);
}
