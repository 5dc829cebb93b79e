import type { Shape } from "@codex-harness/internal";
import type { Sandbox } from "@codex-harness/protocol";
import type { ServerOptions } from "@codex-harness/transport";
import { SERVER_OPTIONS } from "@codex-harness/transport/internal";
import type { ConnectOptions } from "../client/connect.js";
import { CONFINEMENT_OPTIONS, type ConfinementOptions } from "../confinement/options.js";
import type { Input } from "../input/input.js";
import type { TurnOptions } from "../thread/options.js";
import type { TurnLimits } from "../turn/turn.js";
import type { LaunchStage } from "./activity.js";
import type { HookPolicy } from "./hook-trust.js";
import type { Reaper } from "./reaper.js";

export interface ReviewerOptions
  extends ServerOptions,
    Pick<ConnectOptions, "interruptGraceMs" | "apiKey" | "tracer">,
    ConfinementOptions,
    TurnLimits {
  /** The code to review. It gains no trust. Default: the host's working folder. */
  cwd?: string;
  /** Default: "read-only". */
  sandbox?: Sandbox;
  model?: string;
  /** "max" is sent as "xhigh" to a model that lacks it. */
  effort?: string;
  /** Added to Codex's own instructions. */
  instructions?: string;
  /** A first round, begun at once. `waitForIdle` gives its outcome. */
  prompt?: Input;
  hooks?: HookPolicy;
  /** The MCP servers that stay on. Their tools run outside the sandbox, without approval. */
  allowMcpServers?: string[];
  /** Saves no thread in the Codex home. */
  ephemeral?: boolean;
  /** Watches the reviewer from the start of its launch. */
  reaper?: Reaper;
  onStage?: (stage: LaunchStage) => void;
}

export const REVIEWER_OPTIONS: Shape<ReviewerOptions> = {
  ...SERVER_OPTIONS,
  cwd: "string",
  model: "string",
  effort: "string",
  instructions: "string",
  sandbox: "other",
  prompt: "other",
  hooks: "object",
  reaper: "object",
  allowMcpServers: "array",
  ...CONFINEMENT_OPTIONS,
  ephemeral: "boolean",
  onStage: "function",
  interruptGraceMs: "limit",
  timeoutMs: "limit",
  stallMs: "limit",
  maxTokens: "limit",
  maxSteps: "limit",
  apiKey: "string",
  tracer: "object",
};

export type RoundOptions<Output = unknown> = Pick<
  TurnOptions<Output>,
  "model" | "effort" | "outputSchema" | "signal" | keyof TurnLimits
> & {
  /** Runs the round at once, on a thread of its own that knows no other round. */
  separate?: boolean;
};
