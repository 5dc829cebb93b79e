import type { Connection } from "@codex-harness/transport";

/** What the threads of one connection share. */
export interface Link {
  connection: Connection;
  /** Whether Codex shares our file system, so that paths can be checked here. */
  local: boolean;
  interruptGraceMs: number;
}
