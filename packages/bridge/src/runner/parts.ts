import type { CodexParts } from "../codex/parts.js";
import type { Approvals } from "../decisions/approvals.js";
import type { Profiles } from "../profile/profiles.js";
import type { InContext } from "../state/active-turn.js";
import type { Scheduler } from "./scheduler.js";

/** What a bridge has for running conversations. */
export interface RunnerParts {
  codex: CodexParts;
  profiles: Profiles;
  approvals: Approvals;
  scheduler: Scheduler;
  steerQuietMs: number;
  deliveryTimeoutMs: number;
  maxRevisions: number;
  /** The async context for work that no call of this process has caused. */
  inOwnContext: InContext;
}
