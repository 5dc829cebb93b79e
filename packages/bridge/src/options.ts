import type { Shape } from "@codex-harness/internal";
import type { ApprovalsReviewer, AskForApproval, Sandbox } from "@codex-harness/protocol";
import type { ConnectOptions, PoolOptions, Tool } from "@codex-harness/runtime";
import type { SuperviseOptions } from "@codex-harness/supervision";
import type { Logger } from "@codex-harness/transport";
import type { Hooks } from "./hooks/hooks.js";
import type { Host } from "./host.js";
import type { Workspace } from "./prompt/workspace.js";
import type { Store } from "./store/store.js";

/** What becomes of a message that arrives during a turn. */
export type QueueMode = "steer" | "followup" | "collect";

/** The bridge gives the defaults, and `configure` changes them for one conversation. */
export interface Settings {
  /** Default: the Codex home's. */
  model?: string;
  effort?: string;
  serviceTier?: string;
  /** Default: "read-only". */
  sandbox?: Sandbox;
  /** Default: "on-request" when the host has `approve`, else "never". */
  approvalPolicy?: AskForApproval;
  /** Default: "user", which means the host. */
  approvalsReviewer?: ApprovalsReviewer;
  /** Default: "steer". */
  queueMode?: QueueMode;
  /** Leaves out the project's docs, such as AGENTS.md, as suits a scheduled job. Default: false. */
  lightweight?: boolean;
}

export type RelayEvent = "PreToolUse" | "PostToolUse" | "PermissionRequest" | "Stop";

export interface TurnContext {
  conversationId: string;
  kind: "chat" | "heartbeat" | "compaction";
  lightweight: boolean;
}

type PerTurn<Value> = (context: TurnContext) => Value | Promise<Value>;

export interface Skill {
  name: string;
  description: string;
  /** The file that says how to use it. */
  path?: string;
}

export interface BridgeOptions extends Settings {
  /** Without `codexHome`, the bridge has a home of its own. `apiKey` logs in without writing the key to it. */
  codex?: Omit<ConnectOptions, "signal" | "answerTimeoutMs">;
  /** Turns on `continueAsBranch` and `supervisor`, on a connection of their own. `{}` is the user's Codex home. */
  supervision?: Omit<SuperviseOptions, "signal" | "answerTimeoutMs" | "guardArchive">;
  pool?: Omit<PoolOptions, "connect">;
  /** The bridge opens and closes it. Default: `memoryStore()`. */
  store?: Store;
  /** Default: the host's working folder. */
  cwd?: string;
  host?: Host;
  /** Hears the failures of hooks, tools and the host's own functions. Default: `codex.logger`. */
  logger?: Logger;

  tools?: Tool[];
  /** Tools are in this namespace, and direct ones in the same with `_direct`. Default: "host". */
  toolNamespace?: string;
  /** With "message_tool", only what the agent sends through its `message` tool is delivered. Default: "automatic". */
  visibleReplies?: "automatic" | "message_tool";
  /** Whether to go on in a new thread when the tools have changed or the thread is gone. Default: true. */
  replaceThreads?: boolean;
  /** How much of the transcript a new thread is given. Default: 65,536. */
  maxSeedBytes?: number;

  /** `thread` holds standing concerns, and `turn` what is true now. A string is the former. */
  instructions?: string | PerTurn<{ thread?: string; turn?: string } | undefined>;
  /** A folder for `loadWorkspace`, which is read before each turn, or a loader of your own. */
  workspace?: string | PerTurn<Workspace>;
  skills?: Skill[] | PerTurn<Skill[]>;
  /** The tool with which the agent recalls from its memory file. Without one, the file is sent whole. */
  memoryTool?: string;

  hooks?: Hooks;
  /** The native hooks that may be injected. Default: all, but `PermissionRequest` only under the policy "never". */
  relayEvents?: RelayEvent[];
  /** Leaves a required approval to Codex's own request, where one is certain to come. */
  deferApprovals?: boolean;
  /** How many further passes `beforeFinalize` may ask for in one turn. Default: 3. */
  maxRevisions?: number;
  /** How long a hook, or composing the instructions, may take. Default: 30,000. */
  hookTimeoutMs?: number;
  /** Keeps the latest traffic with Codex, for `bridge.trajectory()` and diagnostics. `host.onTrajectory` implies it. */
  trajectory?: boolean;

  /** How long no message must come before those gathered are steered in. Default: 500. */
  steerQuietMs?: number;
  /** Default: no limit. */
  turnTimeoutMs?: number;
  /** Default: 600,000. */
  stallMs?: number;
  /** How long a person has for an approval or a question. Default: 600,000. */
  answerTimeoutMs?: number;
  /** How long "allow-always" holds. Default: 3,600,000. */
  allowAlwaysMs?: number;
  /** Default: 60,000. */
  deliveryTimeoutMs?: number;
}

export const BRIDGE_OPTIONS: Shape<BridgeOptions> = {
  model: "string",
  effort: "string",
  serviceTier: "string",
  approvalsReviewer: "string",
  queueMode: "string",
  cwd: "string",
  toolNamespace: "string",
  visibleReplies: "string",
  memoryTool: "string",
  sandbox: "other",
  approvalPolicy: "other",
  logger: "other",
  instructions: "other",
  workspace: "other",
  skills: "other",
  codex: "object",
  supervision: "object",
  pool: "object",
  store: "object",
  host: "object",
  hooks: "object",
  tools: "array",
  relayEvents: "array",
  lightweight: "boolean",
  replaceThreads: "boolean",
  deferApprovals: "boolean",
  trajectory: "boolean",
  maxSeedBytes: "limit",
  maxRevisions: "limit",
  steerQuietMs: "limit",
  turnTimeoutMs: "limit",
  stallMs: "limit",
  answerTimeoutMs: "limit",
  allowAlwaysMs: "limit",
  deliveryTimeoutMs: "limit",
  hookTimeoutMs: "limit",
};

export const ANSWER_TIMEOUT_MS = 600_000;
export const HOOK_TIMEOUT_MS = 30_000;
