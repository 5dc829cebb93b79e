import { type ServerOptions, startServer } from "@codex-harness/transport";
import { checkLimits } from "@codex-harness/transport/internal";
import { Codex } from "./codex.js";

export interface ConnectOptions extends ServerOptions {
  /** How long Codex may take to confirm an interrupt before the connection is closed. Default: 5,000. */
  interruptGraceMs?: number;
}

/** Starts `codex app-server` and connects to it. Close the result when you are done. */
export async function connect(options: ConnectOptions = {}): Promise<Codex> {
  checkLimits(options, "interruptGraceMs");
  const { interruptGraceMs = 5000 } = options;
  const server = await startServer(options);
  return new Codex(server, { connection: server.connection, local: true, interruptGraceMs });
}
