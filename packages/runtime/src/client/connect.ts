import { type ServerOptions, startServer } from "@codex-harness/transport";
import { checkLimits } from "@codex-harness/transport/internal";
import { Codex } from "./codex.js";
import { preloadValidators } from "./preload.js";

export interface ConnectOptions extends ServerOptions {
  /** How long Codex may take to confirm an interrupt before the connection is closed. Default: 5,000. */
  interruptGraceMs?: number;
}

/** Starts `codex app-server` and connects to it. Close the result when you are done. */
export async function connect(options: ConnectOptions = {}): Promise<Codex> {
  checkLimits(options, "interruptGraceMs");
  const { interruptGraceMs = 5000 } = options;
  const starting = startServer(options);
  setImmediate(() => void preloadValidators(options.onDrift !== undefined));
  const server = await starting;
  return new Codex(server, { connection: server.connection, local: true, interruptGraceMs });
}
