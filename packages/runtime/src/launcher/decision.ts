import { messageOf } from "@codex-harness/internal";
import { MINIMUM_VERSION } from "@codex-harness/protocol";
import type { ServerOptions } from "@codex-harness/transport";
import { isSupported, probeVersion } from "@codex-harness/transport/internal";

export interface DecisionOptions extends Pick<ServerOptions, "codexPath" | "env"> {
  /** "app-server" or "pty", in any case and with any spaces. Default: `CODEX_HARNESS_TRANSPORT`, else "pty". */
  transport?: string;
}

export interface TransportDecision {
  readonly transport: "app-server" | "pty";
  /** The name under which a host advertises how it runs unattended work. */
  readonly policyName: "codex-appserver-unattended-v1" | "codex-unattended-v1";
  readonly reason: string;
}

const decided = (transport: TransportDecision["transport"], reason: string): TransportDecision =>
  Object.freeze({
    transport,
    policyName: transport === "app-server" ? "codex-appserver-unattended-v1" : "codex-unattended-v1",
    reason,
  });

/** App-server only when the operator selected it and the installed Codex is a plain release that is new enough. */
export async function decideTransport(options: DecisionOptions): Promise<TransportDecision> {
  const given = options.transport ?? { ...process.env, ...options.env }.CODEX_HARNESS_TRANSPORT ?? "";
  const selected = given.toLowerCase().replace(/[\s_-]/g, "");
  if (selected === "") return decided("pty", "No transport was selected, and pty is the default.");
  if (selected === "pty") return decided("pty", "pty was selected.");
  if (selected !== "appserver") return decided("pty", `${JSON.stringify(given)} is neither "app-server" nor "pty".`);

  const fallBack = (why: string): TransportDecision => decided("pty", `app-server was selected, but ${why}`);
  try {
    const version = await probeVersion(options);
    if (!/^\d+\.\d+\.\d+$/.test(version)) return fallBack(`Codex ${version} is not a plain release.`);
    if (!isSupported(version)) return fallBack(`Codex ${version} is older than ${MINIMUM_VERSION}.`);
    return decided("app-server", `app-server was selected, and Codex ${version} supports it.`);
  } catch (error) {
    return fallBack(`Codex's version is unknown. ${messageOf(error)}`);
  }
}
