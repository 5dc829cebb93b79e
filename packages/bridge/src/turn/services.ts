import type { Store } from "../api/store.js";
import type { Fitness } from "../capacity/fitness.js";
import type { Outages } from "../capacity/outages.js";
import type { Places } from "../capacity/places.js";
import type { Outbox } from "../outbox/outbox.js";
import type { Approvals } from "../people/approvals.js";
import type { Decisions } from "../people/decisions.js";
import type { Profiles } from "../profile/profiles.js";
import type { Rules } from "../state/events.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { InContext } from "../telemetry/spans.js";
import type { ConversationThread } from "../thread/conversation-thread.js";
import type { CodexAccess, Owned } from "../thread/plan.js";

/** What a bridge's conversations share. */
export interface Services extends CodexAccess {
  store: Store;
  profiles: Profiles;
  decisions: Decisions;
  approvals: Approvals;
  places: Places;
  /** One place, for turns under which the host has died before. Running alone shows whose fault that was. */
  suspects: Places;
  outages: Outages;
  fitness: Fitness;
  metrics: Metrics | undefined;
  rules: Omit<Rules, "now" | "jitter">;
  steerQuietMs: number;
  deliveryTimeoutMs: number;
  answerTimeoutMs: number;
  /** The async context for work that no call of this process has caused. */
  inOwnContext: InContext;
  callsOf(conversationId: string): HostCalls;
}

/** What one conversation's jobs work with. */
export interface Workbench extends Owned {
  services: Services;
  thread: ConversationThread;
  replies: Outbox;
  /** The calls to host tools that run. A sub-agent's can outlast its turn. */
  toolCalls: Set<Promise<unknown>>;
  /** The async context of whoever posted a command, if that was this process. */
  contextOf(token: string): InContext | undefined;
}
