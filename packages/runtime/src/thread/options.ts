import { checkOptions, type Shape } from "@codex-harness/internal";
import {
  type ApprovalsReviewer,
  type AskForApproval,
  type Sandbox,
  sandboxMode,
  sandboxPolicy,
  type TurnStartParams,
} from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { Schema } from "../schema/check.js";
import type { TurnLimits } from "../turn/turn.js";
import type { Approve } from "./approvals.js";
import { mergeConfig } from "./config.js";

/** What a thread sets for all its turns, and a turn can change for itself. */
export interface TurnSettings extends TurnLimits {
  model?: string;
  /** Reasoning effort, such as "low" or "high". */
  effort?: string;
  /** Default: "read-only". */
  sandbox?: Sandbox;
  /** Default: "on-request" with an `approve` handler, else "never". */
  approvalPolicy?: AskForApproval;
  /** Default: "user", which means the host. */
  approvalsReviewer?: ApprovalsReviewer;
}

export interface ThreadOptions<Params = object> extends TurnSettings {
  /** Default: the host's working folder for a new thread, and the thread's own on a resume or fork. */
  cwd?: string;
  /** Added to Codex's own instructions, as a developer message. */
  instructions?: string;
  /** Settings for this thread alone, as in config.toml. */
  config?: ConfigOverrides;
  /** Decides approval requests, also those of sub-agents. Without it each is declined. */
  approve?: Approve;
  /** Aborts opening the thread. It has no effect afterwards. */
  signal?: AbortSignal;
  /** Further fields of the request that opens the thread. */
  params?: Omit<Partial<Params>, "threadId" | "cwd" | "config" | "sandbox" | "approvalPolicy" | "approvalsReviewer">;
}

export interface TurnOptions<Output = unknown> extends TurnSettings {
  /** Interrupts the turn. */
  signal?: AbortSignal;
  /** The answer is then JSON, parsed and checked into `outcome.output`. */
  outputSchema?: Schema<Output>;
  /** Further fields of `turn/start`. */
  params?: Omit<
    Partial<TurnStartParams>,
    "threadId" | "input" | "sandboxPolicy" | "approvalPolicy" | "approvalsReviewer"
  >;
}

const SETTINGS: Shape<TurnSettings> = {
  model: "string",
  effort: "string",
  approvalsReviewer: "string",
  sandbox: "other",
  approvalPolicy: "other",
  timeoutMs: "limit",
  stallMs: "limit",
};

const THREAD_OPTIONS: Shape<ThreadOptions> = {
  ...SETTINGS,
  cwd: "string",
  instructions: "string",
  config: "object",
  signal: "signal",
  params: "object",
  approve: "function",
};

export const TURN_OPTIONS: Shape<TurnOptions> = {
  ...SETTINGS,
  signal: "signal",
  params: "object",
  outputSchema: "other",
};

export function settingsFor(thread: ThreadOptions, turn: TurnSettings): TurnSettings {
  const names = Object.keys(SETTINGS) as (keyof TurnSettings)[];
  const settings: TurnSettings = Object.fromEntries(names.map((name) => [name, turn[name] ?? thread[name]]));
  return { ...settings, approvalPolicy: settings.approvalPolicy ?? (thread.approve ? "on-request" : "never") };
}

/** Sent with every turn, since Codex forgets the policy on a resume and falls back to the home's. */
export function turnPolicy(settings: TurnSettings) {
  const { sandbox = "read-only", approvalPolicy, approvalsReviewer = "user" } = settings;
  return { sandboxPolicy: sandboxPolicy(sandbox), approvalPolicy, approvalsReviewer };
}

/** The fields that `thread/start`, `thread/resume` and `thread/fork` have in common. */
export function openingParams(options: ThreadOptions) {
  checkOptions(options, THREAD_OPTIONS);
  const { approvalPolicy, approvalsReviewer } = turnPolicy(settingsFor(options, {}));
  return {
    model: options.model,
    developerInstructions: options.instructions,
    ...options.params,
    // Opening a thread as writable makes Codex trust the folder in the user's config.toml and load the
    // folder's own settings. A writable turn does neither, so the real sandbox goes with each turn.
    sandbox: sandboxMode("read-only"),
    approvalPolicy,
    approvalsReviewer,
    // With a goal, Codex starts further turns that nobody asked for.
    config: mergeConfig({ "features.goals": false }, options.config),
  };
}
