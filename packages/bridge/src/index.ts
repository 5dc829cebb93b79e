export { CodexError } from "@codex-harness/protocol";
export {
  type About,
  type Call,
  type Context,
  type HostCall,
  type Maybe,
  type Prompt,
  type RelayEvent,
  type Sender,
  type Tool,
  type ToolCall,
  type ToolContext,
  type ToolDecision,
  type ToolImage,
  type ToolResult,
  tool,
} from "@codex-harness/runtime";
export type { Bridge, Health, ListedConversation } from "./api/bridge.js";
export type {
  CompactOptions,
  Conversation,
  HeartbeatOptions,
  MessageFile,
  MessageOptions,
  Receipt,
  SendOptions,
  Status,
  Undone,
} from "./api/conversation.js";
export type { Diagnostics, DiagnosticsOptions, TrajectoryEvent } from "./api/diagnostics.js";
export type { Hooks } from "./api/hooks.js";
export type { Approval, ApprovalDecision, Elicitation, Host, Notice, NoticeBody, Reply, TurnEnd } from "./api/host.js";
export type { BridgeOptions, Meter, PerTurn, Profile, Skill, TurnContext } from "./api/options.js";
export type { ChatOutcome, HeartbeatOutcome } from "./api/outcome.js";
export type { Decider, Question } from "./api/question.js";
export type { QueueMode, Settings } from "./api/settings.js";
export type {
  Adoption,
  Claim,
  CommandResult,
  Commit,
  ConversationRow,
  ConversationState,
  Limits,
  ListQuery,
  Member,
  MemberListener,
  NewCommand,
  RecordQuery,
  RecordRange,
  Store,
  StoredCommand,
  StoredRecord,
  Summary,
  Wanted,
} from "./api/store.js";
export type { Entry, EntryBody, TranscriptPage, TranscriptQuery } from "./api/transcript.js";
export type { Workspace, WorkspaceFile, WorkspaceNames } from "./api/workspace.js";
export { createBridge } from "./bridge.js";
export { loadWorkspace } from "./prompt/workspace.js";
export { copyStore } from "./store/copy-store.js";
export type { FourMethodStore } from "./store/legacy/four-methods.js";
export { fileStore, memoryStore } from "./store/sqlite/store.js";
