import type { Shape } from "@codex-harness/internal";
import type { ConnectOptions, PoolOptions, Sender, Tool, Tracer } from "@codex-harness/runtime";
import type { SuperviseOptions } from "@codex-harness/supervision";
import type { Logger } from "@codex-harness/transport";
import type { Hooks } from "./hooks.js";
import type { Host } from "./host.js";
import type { Settings } from "./settings.js";
import type { Store } from "./store.js";
import type { Workspace } from "./workspace.js";

export type RelayEvent = "PreToolUse" | "PostToolUse" | "PermissionRequest" | "Stop";

export interface TurnContext {
  conversationId: string;
  kind: "chat" | "heartbeat" | "compaction";
  lightweight: boolean;
  sender?: Sender;
}

export type PerTurn<Value> = (context: TurnContext) => Value | Promise<Value>;

export interface Skill {
  name: string;
  description: string;
  /** The file that says how to use it. */
  path?: string;
}

/** What can differ between conversations. The bridge's options give the defaults, and each field replaces its default. */
export interface Profile extends Settings {
  /** Default: the host's working folder. */
  cwd?: string;
  /** Without `codexHome`, the bridge has a home of its own. In a profile, these go on top of the bridge's. */
  codex?: Omit<ConnectOptions, "signal" | "answerTimeoutMs">;
  tools?: Tool[];
  /** Confines reads to `cwd` and the system, hides the store and the Codex home, and gives commands a clean environment. */
  isolate?: boolean;
  /** With `isolate`, the variables that commands may see. */
  passEnv?: string[];

  /** `thread` holds standing concerns, and `turn` what is true now. A string is the former. */
  instructions?: string | PerTurn<{ thread?: string; turn?: string } | undefined>;
  /** A folder for `loadWorkspace`, which is read before each turn, or a loader of your own. */
  workspace?: string | PerTurn<Workspace>;
  skills?: Skill[] | PerTurn<Skill[]>;
  /** The tool with which the agent recalls from its memory file. Without one, the file is sent whole. */
  memoryTool?: string;
}

export interface BridgeOptions extends Profile {
  /** Asked before each turn. A failure fails that message only. */
  profile?: (conversationId: string) => Profile | undefined | Promise<Profile | undefined>;
  /** Conversations take turns for these places. With 0, messages are only stored. Default: no limit. */
  maxConcurrentTurns?: number;
  /** Turns on `continueAsBranch` and `supervisor`, on a connection of their own. `{}` is the user's Codex home. */
  supervision?: Omit<SuperviseOptions, "signal" | "answerTimeoutMs" | "guardArchive">;
  pool?: Omit<PoolOptions, "connect"> & {
    /** How many different logins and server settings may have servers at once. Default: 16. */
    maxServers?: number;
  };
  /** The bridge opens and closes it. Default: `memoryStore()`. */
  store?: Store;
  host?: Host;
  /** Hears the failures of hooks, tools and the host's own functions. Default: `codex.logger`. */
  logger?: Logger;
  /** Makes OpenTelemetry spans for messages, turns, tools, approvals and replies. Default: `codex.tracer`. */
  tracer?: Tracer;

  /** Tools are in this namespace, and direct ones in the same with `_direct`. Default: "host". */
  toolNamespace?: string;
  /** With "message_tool", only what the agent sends through its `message` tool is delivered. Default: "automatic". */
  visibleReplies?: "automatic" | "message_tool";
  /** Whether to go on in a new thread when the tools have changed or the thread is gone. Default: true. */
  replaceThreads?: boolean;
  /** How much of the transcript a new thread is given. Default: 65,536. */
  maxSeedBytes?: number;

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

export const SETTINGS: Shape<Settings> = {
  model: "string",
  effort: "string",
  serviceTier: "string",
  sandbox: "other",
  approvalPolicy: "other",
  approvalsReviewer: "string",
  queueMode: "string",
  lightweight: "boolean",
  mode: "string",
  maxTokens: "limit",
  maxSteps: "limit",
};

export const PROFILE: Shape<Profile> = {
  ...SETTINGS,
  cwd: "string",
  codex: "object",
  tools: "array",
  isolate: "boolean",
  passEnv: "array",
  instructions: "other",
  workspace: "other",
  skills: "other",
  memoryTool: "string",
};

export const BRIDGE_OPTIONS: Shape<BridgeOptions> = {
  ...PROFILE,
  profile: "function",
  toolNamespace: "string",
  visibleReplies: "string",
  logger: "other",
  tracer: "object",
  maxConcurrentTurns: "count",
  supervision: "object",
  pool: "object",
  store: "object",
  host: "object",
  hooks: "object",
  relayEvents: "array",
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
