import { checkOptions, pickOptions, type Shape } from "@codex-harness/internal";
import { CodexError, type NotificationMethod, type Protocol } from "@codex-harness/protocol";
import { type Server, type ServerOptions, type SocketOptions, startServer } from "@codex-harness/transport";
import { attachServer, SERVER_OPTIONS, SOCKET_OPTIONS } from "@codex-harness/transport/internal";
import { type Tracer, Tracing } from "../tracing/tracing.js";
import { keepingKey } from "./api-key.js";
import { Codex } from "./codex.js";
import { lacksLogin } from "./login.js";

export interface ConnectOptions extends ServerOptions, Partial<SocketOptions> {
  /** Logs the server in, in memory only. No command sees it. Default: `CODEX_API_KEY`, if the home has no login. */
  apiKey?: string;
  /** How long Codex may take to confirm an interrupt before the connection is closed. Default: 5,000. */
  interruptGraceMs?: number;
  /** Makes OpenTelemetry spans for turns, tools and approvals. */
  tracer?: Tracer;
}

export const CONNECT_OPTIONS: Shape<ConnectOptions> = {
  ...SERVER_OPTIONS,
  ...SOCKET_OPTIONS,
  apiKey: "string",
  interruptGraceMs: "limit",
  tracer: "object",
};

const OF_A_PROCESS = ["codexPath", "codexHome", "config", "env"] as const;

/** Starts `codex app-server`, or attaches to the one at `url`. Close the result when you are done. */
export function connect<P extends Protocol>(
  options: Omit<ConnectOptions, "optOut"> & { protocol: P; optOut?: NotificationMethod<P>[] },
): Promise<Codex<P>>;
/** Without `protocol`, the result is typed by the pinned Codex. */
export function connect(options?: ConnectOptions): Promise<Codex>;
export async function connect(given: object = {}): Promise<Codex> {
  const options: ConnectOptions = given;
  checkOptions(options, CONNECT_OPTIONS, "connect");
  const { url, answerTimeoutMs = 300_000, interruptGraceMs = 5000, tracer } = options;
  const tracing = tracer && (await Tracing.load(tracer));
  const server = url === undefined ? await startLoggedIn(options) : await attach({ ...options, url });
  return new Codex(server, {
    launch: url === undefined ? options : undefined,
    answerTimeoutMs,
    interruptGraceMs,
    tracing,
  });
}

function attach(options: ConnectOptions & { url: string }): Promise<Server> {
  if (options.apiKey) {
    throw new CodexError("invalid_option", "apiKey would log in a server that others share. Log it in where it runs.");
  }
  const stray = OF_A_PROCESS.find((name) => Object.keys(options[name] ?? {}).length > 0);
  if (stray)
    throw new CodexError("invalid_option", `${stray} is for a server that we start, so it cannot go with url.`);
  return attachServer(pickOptions<ServerOptions & SocketOptions>(options, { ...SERVER_OPTIONS, ...SOCKET_OPTIONS }));
}

async function startLoggedIn(options: ConnectOptions): Promise<Server> {
  const { signal } = options;
  const apiKey = options.apiKey?.trim();
  const server = await startServer(pickOptions<ServerOptions>(keepingKey(options, apiKey), SERVER_OPTIONS));
  const { connection } = server;
  const fromEnvironment = { ...process.env, ...options.env }.CODEX_API_KEY?.trim();
  try {
    if (apiKey) {
      connection.log.hide(apiKey);
      await connection.request("account/login/start", { type: "apiKey", apiKey }, { signal });
    }
    if (apiKey || !fromEnvironment || !(await lacksLogin(connection, signal))) return server;
  } catch (error) {
    await connection.close();
    throw error;
  }
  // Keeping a login in memory is a start-up setting, and it hides the home's login. So we looked first, and now restart.
  await connection.close();
  return startLoggedIn({ ...options, apiKey: fromEnvironment });
}
