import { setTimeout as sleep } from "node:timers/promises";
import {
  abortError,
  backoffMs,
  checkOptions,
  existingFolder,
  Log,
  redactor,
  type Shape,
  withoutProjectFolders,
} from "@codex-harness/internal";
import { CodexError, type ParamsOf } from "@codex-harness/protocol";
import { MAX_FRAME_BYTES } from "../framing/channel.js";
import { CONNECTION_OPTIONS, Connection, type ConnectionOptions, type Notification } from "../rpc/connection.js";
import { type HandshakeOptions, handshake, type ServerInfo } from "../rpc/handshake.js";
import { checkProtocol } from "../rpc/typed.js";
import { type Launch, spawnChannel } from "./child.js";
import { withHostPaths } from "./host-paths.js";
import { type ConfigOverrides, overrideArguments } from "./overrides.js";
import { type ResolveOptions, resolveCodex } from "./resolve.js";
import { splitSecrets, withSecrets } from "./secret-settings.js";
import { serverFolder } from "./server-folder.js";

export interface ServerOptions extends ResolveOptions, ConnectionOptions, HandshakeOptions {
  /** Default: `CODEX_HOME`, else `~/.codex`. */
  codexHome?: string;
  /** Settings for this process alone. Secrets among them go with each thread, and not on its command line. */
  config?: ConfigOverrides;
  /** A longer frame is dropped as it is read, and fails the call that it answers. Default: 256 MiB. */
  maxFrameBytes?: number;
  /** How long `close` waits after ending standard input, and again after SIGTERM. Default: 3,000. */
  closeGraceMs?: number;
  /** Lets the host's process end while the server runs, even in a turn. The server then ends with its input. */
  unref?: boolean;
}

export const SERVER_OPTIONS: Shape<ServerOptions> = {
  ...CONNECTION_OPTIONS,
  codexPath: "string",
  codexHome: "string",
  env: "object",
  config: "object",
  clientInfo: "object",
  signal: "signal",
  optOut: "array",
  maxFrameBytes: "limit",
  closeGraceMs: "limit",
  unref: "boolean",
};

/** A connection that has been through the handshake. */
export interface Server extends ServerInfo {
  connection: Connection;
  /** Absent for a server that we did not start. */
  pid: number | undefined;
}

// Servers that start at once on a new home race to create its database, and the losers exit.
const START_RACE = /failed to initialize sqlite state runtime/;
const MAX_STARTS = 8;
// Codex reads little else before it answers, so its own last word is about its settings unless it names the machine.
const LAST_WORD = /^Error: (?:.* config error: )?(.+(?:\nin `.*`|\n\nCaused by:(?:\n +.+)+)?)$/m;
const OF_THE_MACHINE = /sqlite|database|\(os error \d+\)/i;
/** Node words its errors alike, and a wrapper around Codex may be a script. */
const NODE_STACK = /^ {4}at .*:\d+:\d+\)?$/m;

/** Starts `codex app-server` and shakes hands. If that fails, no process is left. */
export async function startServer(options: ServerOptions = {}): Promise<Server> {
  checkOptions(options, SERVER_OPTIONS);
  const { open, secret, outline } = splitSecrets(options.config);
  const launch = await planLaunch(options, { ...open, ...outline });
  for (let attempt = 1; ; attempt++) {
    if (options.signal?.aborted) throw abortError("Starting Codex", options.signal);
    const channel = await spawnChannel(launch);
    const connection = new Connection(channel, options, launch.log);
    connection.completeParams = (method, params) =>
      withSecrets(method, launch.cwd ? withHostPaths(method, params) : params, secret);
    connection.onAnyNotification((notification) => startsProcess(notification) && channel.recordDescendants());
    try {
      return { connection, pid: channel.pid, ...(await handshake(connection, options)) };
    } catch (error) {
      await connection.close();
      if (!(error instanceof CodexError)) throw error;
      if (!START_RACE.test(String(error.details.stderr)) || attempt === MAX_STARTS) throw explainExit(error);
      launch.log.write("debug", "Codex lost a race to set up its home, so it is started again.");
      await sleep(backoffMs(attempt));
    }
  }
}

/** Codex exits at once over a mistake in its overrides. Starting it again would not help. */
function explainExit(error: CodexError): CodexError {
  const stderr = String(error.details.stderr);
  const mistake = LAST_WORD.exec(stderr)?.[1]?.replace(/\s*\n\s*/g, " ");
  if (!mistake || error.details.exitCode !== 1 || NODE_STACK.test(stderr)) return error;
  if (OF_THE_MACHINE.test(mistake) && !/config error|\nin `/.test(stderr)) return error;
  const message = `Codex refused its settings: ${mistake}. Correct the config option, or the home's config.toml.`;
  return new CodexError("invalid_config", message, { cause: error, details: error.details });
}

function startsProcess({ method, params }: Notification): boolean {
  if (method === "item/started") return (params as ParamsOf<typeof method>)?.item?.type === "commandExecution";
  return method === "mcpServer/startupStatus/updated";
}

async function planLaunch(options: ServerOptions, overrides: ConfigOverrides): Promise<Launch> {
  checkProtocol(options.protocol);
  const { config, maxFrameBytes = MAX_FRAME_BYTES, closeGraceMs = 3000, unref = false } = options;
  const env = serverEnvironment(options);
  return {
    path: await resolveCodex(options),
    args: ["app-server", ...overrideArguments(overrides)],
    env,
    cwd: serverFolder(env, config),
    maxFrameBytes,
    closeGraceMs,
    unref,
    log: new Log(options.logger, redactor(env, config)),
  };
}

export function serverEnvironment(options: ServerOptions): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = { ...process.env, ...options.env };
  const home = options.codexHome ?? (env.CODEX_HOME || undefined);
  if (home !== undefined) env.CODEX_HOME = existingFolder("The Codex home", home);
  // Codex runs git, bwrap, hooks and MCP servers from PATH, outside the sandbox. Windows spells it Path.
  for (const name of ["PATH", "Path"]) env[name] &&= withoutProjectFolders(env[name]);
  return Object.fromEntries(Object.entries(env).filter(([, value]) => value !== undefined));
}
