import type { Connection } from "@codex-harness/transport";

/** What the threads of one connection share. */
export interface Link {
  connection: Connection;
  /** Whether we started the server. It then shares our file system, and has no other clients. */
  local: boolean;
  interruptGraceMs: number;
}
