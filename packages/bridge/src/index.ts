export { CodexError } from "@codex-harness/protocol";
export {
  type Sender,
  type Tool,
  type ToolContext,
  type ToolImage,
  type ToolResult,
  tool,
} from "@codex-harness/runtime";
export type { Bridge } from "./api/bridge.js";
export type {
  CompactOptions,
  Conversation,
  HeartbeatOptions,
  MessageOptions,
  Receipt,
  SendOptions,
  Undone,
} from "./api/conversation.js";
export type { Diagnostics, DiagnosticsOptions, TrajectoryEvent } from "./api/diagnostics.js";
export type { About, Call, Context, Hooks, HostCall, Maybe, ToolCall, ToolDecision } from "./api/hooks.js";
export type { Approval, ApprovalDecision, Elicitation, Host, Notice, NoticeBody, Reply, TurnEnd } from "./api/host.js";
export type { BridgeOptions, PerTurn, Profile, RelayEvent, Skill, TurnContext } from "./api/options.js";
export type { ChatOutcome, HeartbeatOutcome } from "./api/outcome.js";
export type { Prompt, Question } from "./api/question.js";
export type { QueueMode, Settings } from "./api/settings.js";
export type { Store, Stored } from "./api/store.js";
export type { Entry, EntryBody, TranscriptPage, TranscriptQuery } from "./api/transcript.js";
export type { Workspace, WorkspaceFile, WorkspaceNames } from "./api/workspace.js";
export { createBridge } from "./bridge.js";
export { copyStore } from "./fleet/copy-store.js";
export { fileStore } from "./ledger/store/file.js";
export { memoryStore } from "./ledger/store/store.js";
export { loadWorkspace } from "./prompt/workspace.js";
