import { checkOptions } from "@codex-harness/internal";
import { CodexError, MINIMUM_VERSION, type NotificationMethod, PINNED_PROTOCOL } from "@codex-harness/protocol";
import { type ConfigWarning, collectConfigWarnings } from "./config-warnings.js";
import type { Connection } from "./connection.js";
import { isSupported } from "./supported.js";

export interface HandshakeOptions {
  /** How the host names itself to Codex. */
  clientInfo?: { name: string; version: string; title?: string };
  /** Notifications that Codex is not to send. */
  optOut?: NotificationMethod[];
  /** Aborts the start. It has no effect afterwards. */
  signal?: AbortSignal;
}

export interface ServerInfo {
  /** Absent when the handshake names none. */
  version: string | undefined;
  codexHome: string;
  /** What Codex has found wrong with its config and rules so far. The list grows. */
  configWarnings: readonly ConfigWarning[];
}

const CLIENT = { name: "codex-harness", version: "1" };
// Without these, a turn could not end or would lose its result.
const ESSENTIAL: readonly string[] = ["turn/started", "turn/completed", "item/completed", "serverRequest/resolved"];

/** Introduces the client and refuses a Codex that is too old. */
export async function handshake(connection: Connection, options: HandshakeOptions = {}): Promise<ServerInfo> {
  const { clientInfo = CLIENT, optOut = [], signal } = options;
  checkOptions(clientInfo, { name: "string", version: "string", title: "other" }, "clientInfo");
  const essential = optOut.find((method) => ESSENTIAL.includes(method));
  if (essential) throw new CodexError("invalid_option", `optOut holds ${essential}, which turns depend on. Remove it.`);
  const configWarnings = collectConfigWarnings(connection);
  const capabilities = { experimentalApi: true, optOutNotificationMethods: optOut };
  const reply = await connection.request("initialize", { clientInfo, capabilities }, { signal, needs: ["userAgent"] });

  // The agent is "<client name>/<Codex version> (<system>) …", and the name may hold a slash.
  const version = /\/(\d+\.\d+\.\d+\S*)/.exec(String(reply.userAgent).replace(clientInfo.name, ""))?.[1];
  if (version && !isSupported(version)) {
    const message = `Codex ${version} is too old: ${MINIMUM_VERSION} or later is needed. Run "npm install @openai/codex@${MINIMUM_VERSION}".`;
    throw new CodexError("version_unsupported", message, { details: { version } });
  }
  const { protocol } = connection;
  if (version && protocol !== PINNED_PROTOCOL && protocol.version !== version) {
    const advice = 'Run "codex-harness generate" again.';
    connection.log.write(
      "warn",
      `The protocol is that of Codex ${protocol.version}, but this is ${version}. ${advice}`,
    );
  }
  connection.notify("initialized");
  return { version, codexHome: reply.codexHome, configWarnings };
}
