import type { BridgeOptions } from "../api/options.js";
import type { Rollouts } from "../api/shared-ledger.js";
import type { Decisions } from "../decisions/decisions.js";
import type { BindingCell } from "../ledger/binding.js";
import type { Transcript } from "../ledger/transcript.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { ModelChoices } from "./model-choice.js";
import type { GuardOptions } from "./relay/hook-config.js";
import type { Relay } from "./relay/server.js";
import type { Servers } from "./servers.js";
import type { Supervised } from "./supervised.js";

/** What a bridge has for reaching Codex. */
export interface CodexParts {
  servers: Servers;
  supervised: Supervised;
  models: ModelChoices;
  decisions: Decisions;
  guards: GuardOptions;
  threads: Required<Pick<BridgeOptions, "toolNamespace" | "visibleReplies" | "replaceThreads" | "maxSeedBytes">> &
    Pick<BridgeOptions, "turnTimeoutMs" | "stallMs">;
  /** Absent for a store that is no folder. */
  storeFolder: string | undefined;
  /** Starts the hook relay on first use. */
  relay(): Promise<Relay>;
}

/** What is known of the conversation whose thread is being opened. */
export interface ThreadOwner {
  calls: HostCalls;
  binding: BindingCell;
  transcript: Transcript;
  /** Present when other hosts share the store. */
  rollouts?: Rollouts;
}
