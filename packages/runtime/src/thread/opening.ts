import type { ParamsOf, ResultOf, ThreadResumeParams } from "@codex-harness/protocol";
import type { Connection, RequestArguments } from "@codex-harness/transport";
import type { ProfileParams } from "../sandbox/profile.js";

/** What a thread is loaded with. Codex reads it only while it loads the thread. */
export interface Opening extends Omit<ThreadResumeParams, "threadId"> {
  /** Fields that the pin lacks. They go with every load, since Codex ignores those that only a start takes. */
  newer?: object;
}

export type OpeningMethod = "thread/start" | "thread/resume" | "thread/fork";

export function requestOpening<Method extends OpeningMethod>(
  connection: Connection,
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
