export { CodexError, type ReadLimits, type Sandbox } from "@codex-harness/protocol";
export type { Drift, Logger } from "@codex-harness/transport";
export type { Login } from "./client/account.js";
export type { Codex } from "./client/codex.js";
export { type ConnectOptions, connect } from "./client/connect.js";
export { createPool, type Lease, type Pool, type PoolOptions } from "./client/pool.js";
export type { ConfinementOptions } from "./confinement/options.js";
export type { ApprovalRequest, Approve } from "./decisions/approvals.js";
export type { Answers, Ask, Prompt, QuestionRequest } from "./decisions/questions.js";
export type {
  About,
  Call,
  Context,
  EndedCall,
  GuardOptions,
  HostCall,
  Maybe,
  ThreadHooks,
  ToolCall,
  ToolDecision,
} from "./guards/hooks.js";
export type { Input } from "./input/input.js";
export type { DecisionOptions, TransportDecision } from "./launcher/decision.js";
export { createLauncher, type Launcher, type LauncherOptions } from "./launcher/launcher.js";
export type { ListMethod, RowOf } from "./link/pages.js";
export type { RelayEvent } from "./relay/client.js";
export type { Activity, LaunchStage } from "./reviewer/activity.js";
export type { HookPolicy } from "./reviewer/hook-trust.js";
export { startReviewer } from "./reviewer/launch.js";
export type { ReviewerOptions, RoundOptions } from "./reviewer/options.js";
export type { Reapable, ReaperOptions } from "./reviewer/reaper.js";
export { createReaper, type Reaper } from "./reviewer/reaper.js";
export type { Reviewer } from "./reviewer/reviewer.js";
export { type RunOptions, run } from "./run.js";
export type { Schema } from "./schema/check.js";
export type { JsonSchema } from "./schema/json-schema.js";
export type { LaunchRequest, PtyLauncher, Session } from "./session.js";
export type { Mode, ResumeOptions, ThreadOptions, TurnOptions, TurnSettings } from "./thread/options.js";
export type { ReviewOptions } from "./thread/review.js";
export type { TurnsOptions } from "./thread/stored-turns.js";
export type { Thread } from "./thread/thread.js";
export { type Sender, type Tool, type ToolContext, type ToolImage, type ToolResult, tool } from "./tools/tool.js";
export type { Tracer } from "./tracing/tracing.js";
export type { TurnEvent } from "./turn/events.js";
export type { Finding, Review } from "./turn/findings.js";
export type { CompletedOutcome, ContextUse, Outcome, OutcomeBase, UnfinishedOutcome } from "./turn/outcome.js";
export type { TurnControl } from "./turn/plan.js";
export type { Steered, Turn, TurnLimits } from "./turn/turn.js";
export type { Usage } from "./turn/usage.js";
