import type { Settings } from "../api/settings.js";
import type { Job, Verdict } from "./work.js";

/** All that can be asked of a conversation, as JSON. Its owner carries it out, whichever process asked. */
export type Command =
  | { type: "job"; job: Job }
  | { type: "stop" }
  | { type: "withdraw"; jobId: string }
  /** JSON cannot hold `undefined`, so `null` goes back to the default. */
  | { type: "configure"; changes: { [Name in keyof Settings]: Settings[Name] | null } }
  | { type: "settle"; decisionId: string; verdict: Verdict };
