import { checkOptions, type Shape } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { attachServer, type ServerOptions, type SocketOptions, startServer } from "@codex-harness/transport";
import { SERVER_OPTIONS, SOCKET_OPTIONS } from "@codex-harness/transport/internal";
import { Link } from "../link/link.js";
import { Codex } from "./codex.js";
import { preloadValidators } from "./preload.js";

export interface ConnectOptions extends ServerOptions, Partial<SocketOptions> {
  /** How long Codex may take to confirm an interrupt before the connection is closed. Default: 5,000. */
  interruptGraceMs?: number;
}

const CONNECT_OPTIONS: Shape<ConnectOptions> = {
  ...SERVER_OPTIONS,
  ...SOCKET_OPTIONS,
  interruptGraceMs: "limit",
};

const OF_A_PROCESS = ["codexPath", "codexHome", "config", "env"] as const;

/** Starts `codex app-server`, or attaches to the one at `url`. Close the result when you are done. */
export async function connect(options: ConnectOptions = {}): Promise<Codex> {
  checkOptions(options, CONNECT_OPTIONS);
  const { interruptGraceMs = 5000 } = options;
  const { url } = options;
  const stray = url !== undefined && OF_A_PROCESS.find((name) => Object.keys(options[name] ?? {}).length > 0);
  if (stray)
    throw new CodexError("invalid_option", `${stray} is for a server that we start, so it cannot go with url.`);
  const starting = url === undefined ? startServer(options) : attachServer({ ...options, url });
  setImmediate(() => void preloadValidators(options.onDrift !== undefined));
  const server = await starting;
  return new Codex(server, new Link(server, { local: url === undefined, interruptGraceMs }));
}
