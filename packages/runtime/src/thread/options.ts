import type { Shape } from "@codex-harness/internal";
import { mergeConfig } from "@codex-harness/internal";
import {
  type ApprovalsReviewer,
  type AskForApproval,
  type Sandbox,
  sandboxMode,
  type ThreadResumeParams,
  type TurnStartParams,
} from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";
import { CONFINEMENT_OPTIONS, type ConfinementOptions } from "../confinement/options.js";
import type { Approve } from "../decisions/approvals.js";
import type { Ask } from "../decisions/questions.js";
import { ACTOR, type Actor } from "../guards/duty.js";
import { GUARD_OPTIONS, type GuardOptions, type ThreadHooks } from "../guards/hooks.js";
import type { Schema } from "../schema/check.js";
import type { Tool } from "../tools/tool.js";
import type { TurnLimits } from "../turn/turn.js";
import { resumable } from "./opening.js";

export type Mode = "default" | "plan";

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

export interface ThreadOptions<Params = object> extends TurnSettings, GuardOptions, ConfinementOptions {
  /** Default: the host's working folder for a new thread, and the thread's own on a resume or fork. */
  cwd?: string;
  /** Added to Codex's own instructions, as a developer message. */
  instructions?: string;
  /** Settings for this thread alone, as in config.toml. */
  config?: ConfigOverrides;
  /** Decides approval requests, also those of sub-agents. Without it each is declined. */
  approve?: Approve;
  /** Answers the model's questions. Without it the model is given no way to ask. */
  ask?: Ask;
  /** Check and observe each tool call and each answer, also those of Codex's own tools. */
  hooks?: ThreadHooks;
  /** The host's tools. Codex fixes the set when a thread starts, so give the same ones on a resume. */
  tools?: Tool[];
  /** Tools are in this namespace, and direct ones in the same with `_direct`. Default: "host". */
  toolNamespace?: string;
  /** With "full", a new thread stores its commands and tools on Codex 0.146.0 too, where other clients may not read it. */
  history?: "full";
  /** Aborts opening the thread. It has no effect afterwards. */
  signal?: AbortSignal;
  /** Further fields of the request that opens the thread. */
  params?: Omit<Partial<Params>, "threadId" | "cwd" | "config" | "sandbox" | "approvalPolicy" | "approvalsReviewer">;
  /** Fields of that request that the protocol lacks. The request is then sent unchecked. */
  uncheckedParams?: Record<string, unknown>;
}

export interface ResumeOptions<Params = ThreadResumeParams> extends ThreadOptions<Params> {
  /** What becomes of a turn that a lost connection left running. Default: "interrupt". */
  runningTurn?: "interrupt" | "attach";
  /** With "attach": the turn that is wanted. It is read back if it has ended. */
  turnId?: string;
  /** With "attach": runs a call to a host tool that was pending, though another host may have. Default: the model is told that its result is unknown. */
  rerunTools?: boolean;
}

export interface TurnOptions<Output = unknown, Params = TurnStartParams> extends TurnSettings {
  /** With "plan", the model proposes a plan and is told to change nothing. Default: "default". */
  mode?: Mode;
  /** Interrupts the turn. */
  signal?: AbortSignal;
  /** The answer is then JSON, parsed and checked into `outcome.output`. */
  outputSchema?: Schema<Output>;
  /** Further fields of `turn/start`. */
  params?: Omit<Partial<Params>, "threadId" | "input" | "sandboxPolicy" | "approvalPolicy" | "approvalsReviewer">;
  /** Fields of `turn/start` that the protocol lacks. The request is then sent unchecked. */
  uncheckedParams?: Record<string, unknown>;
}

const SETTINGS: Shape<TurnSettings> = {
  model: "string",
  effort: "string",
  approvalsReviewer: "string",
  sandbox: "other",
  approvalPolicy: "other",
  timeoutMs: "limit",
  stallMs: "limit",
  maxTokens: "limit",
  maxSteps: "limit",
};

export const THREAD_OPTIONS: Shape<ThreadOptions> = {
  ...SETTINGS,
  cwd: "string",
  instructions: "string",
  config: "object",
  signal: "signal",
  params: "object",
  uncheckedParams: "object",
  approve: "function",
  ask: "function",
  hooks: "object",
  ...GUARD_OPTIONS,
  ...CONFINEMENT_OPTIONS,
  tools: "array",
  toolNamespace: "string",
  history: "string",
};

export const RESUME_OPTIONS: Shape<ResumeOptions> = {
  ...THREAD_OPTIONS,
  runningTurn: "string",
  turnId: "string",
  rerunTools: "boolean",
};

export const TURN_OPTIONS: Shape<TurnOptions> = {
  ...SETTINGS,
  signal: "signal",
  params: "object",
  uncheckedParams: "object",
  outputSchema: "other",
  mode: "string",
};

/** The bridge's way to act for each of a thread's turns apart. */
export interface WithActor {
  [ACTOR]?: Actor;
}

export function settingsFor(thread: ThreadOptions, turn: TurnSettings): TurnSettings {
  const names = Object.keys(SETTINGS) as (keyof TurnSettings)[];
  return Object.fromEntries(names.map((name) => [name, turn[name] ?? thread[name]]));
}

/** The options that hold for any thread, without those for one way to open it. */
export function inherited(given: ResumeOptions<object>): ThreadOptions {
  const { runningTurn, turnId, rerunTools, signal, history, params = {}, ...options } = given;
  return { ...options, params: resumable(params) };
}

const ASKS = { "features.default_mode_request_user_input": true, suppress_unstable_features_warning: true };

/** The fields that `thread/start`, `thread/resume` and `thread/fork` have in common. */
export function openingParams(options: ThreadOptions) {
  const { approvalPolicy = options.approve ? "on-request" : "never", approvalsReviewer = "user" } = options;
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
    config: mergeConfig({ "features.goals": false }, options.ask && ASKS, options.config),
  };
}
