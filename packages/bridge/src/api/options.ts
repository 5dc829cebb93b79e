import type { Shape } from "@codex-harness/internal";
import type { ConnectOptions, GuardOptions, PoolOptions, Sender, Tool, Tracer } from "@codex-harness/runtime";
import { GUARD_OPTIONS } from "@codex-harness/runtime/internal";
import type { SuperviseOptions } from "@codex-harness/supervision";
import type { Logger } from "@codex-harness/transport";
import type { Hooks } from "./hooks.js";
import type { Host } from "./host.js";
import type { Settings } from "./settings.js";
import type { Store } from "./store.js";
import type { Workspace } from "./workspace.js";

/** A meter of `@opentelemetry/api`, from `metrics.getMeter`. */
export interface Meter {
  createCounter(name: string): unknown;
}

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
  /** Default: a folder of the conversation's own. */
  cwd?: string;
  /** Without `codexHome`, the bridge has a home of its own. In a profile, these go on top of the bridge's. */
  codex?: Omit<ConnectOptions, "signal" | "answerTimeoutMs">;
  tools?: Tool[];
  /** With `false`, commands can read all that the host's user can, and see its variables. Default: true. */
  isolate?: boolean;
  /** Variables that commands may see, besides the likes of PATH and HOME. */
  passEnv?: string[];

  /** `thread` holds standing concerns, and `turn` what is true now. A string is the former. */
  instructions?: string | PerTurn<{ thread?: string; turn?: string } | undefined>;
  /** A folder for `loadWorkspace`, which is read before each turn, or a loader of your own. */
  workspace?: string | PerTurn<Workspace>;
  skills?: Skill[] | PerTurn<Skill[]>;
  /** The tool with which the agent recalls from its memory file. Without one, the file is sent whole. */
  memoryTool?: string;
}

export interface BridgeOptions extends Profile, GuardOptions {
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
  /** Makes OpenTelemetry metrics. */
  meter?: Meter;
  /** Goes on with a turn that was cut or failed for a passing reason. Default: `{ forMs: 3_600_000 }`. */
  retry?: boolean | { forMs?: number };
  /** Forgets a conversation that has been idle this long. Default: never. */
  retainMs?: number;

  /** Tools are in this namespace, and direct ones in the same with `_direct`. Default: "host". */
  toolNamespace?: string;
  /** With "message_tool", only what the agent sends through its `message` tool is delivered. Default: "automatic". */
  visibleReplies?: "automatic" | "message_tool";
  /** Whether to go on in a new thread when the tools have changed or the thread is gone. Default: true. */
  replaceThreads?: boolean;
  /** How much of the transcript a new thread is given. Default: 65,536. */
  maxSeedBytes?: number;

  hooks?: Hooks;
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
  ...GUARD_OPTIONS,
  meter: "object",
  retry: "other",
  retainMs: "limit",
  replaceThreads: "boolean",
  trajectory: "boolean",
  maxSeedBytes: "limit",
  steerQuietMs: "limit",
  turnTimeoutMs: "limit",
  stallMs: "limit",
  answerTimeoutMs: "limit",
  allowAlwaysMs: "limit",
  deliveryTimeoutMs: "limit",
};
