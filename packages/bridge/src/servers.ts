import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { checkOptions, pickOptions } from "@codex-harness/internal";
import { type Codex, CodexError, type ConnectOptions, connect, createPool, type Pool } from "@codex-harness/runtime";
import { CONNECT_OPTIONS, mergeConfig } from "@codex-harness/runtime/internal";
import { oneServer } from "@codex-harness/supervision/internal";
import { parseAddress, SERVER_OPTIONS, SOCKET_OPTIONS } from "@codex-harness/transport/internal";
import envPaths from "env-paths";
import { select } from "./conversation/settings.js";
import type { Trajectory } from "./diagnostics/trajectory.js";
import type { BridgeOptions } from "./options.js";
import { canaryConfig, relayedEvents, relayOutOfReach } from "./relay/hook-config.js";

/** Apart from the user's own, so that a bot gets neither their threads nor their MCP servers and rules. */
function ownHome(): string {
  const home = join(envPaths("codex-harness", { suffix: "" }).data, "bridge-home");
  mkdirSync(home, { recursive: true, mode: 0o700 });
  return home;
}

type Start = (signal: AbortSignal) => Promise<Codex>;

/** How to reach one of the bridge's servers, set up for its hooks. */
function starter(bridge: BridgeOptions, options: ConnectOptions, trajectory: Trajectory | undefined): Start {
  checkOptions(options, { ...SERVER_OPTIONS, ...SOCKET_OPTIONS });
  const { url, allowInsecure } = options;
  const elsewhere = url !== undefined && !parseAddress(url, allowInsecure).onThisMachine;
  if (elsewhere && relayedEvents(bridge, select(bridge, {}).approvalPolicy).length > 0) throw relayOutOfReach();
  const config = url === undefined ? mergeConfig(options.config, canaryConfig(bridge, options.config)) : options.config;
  // Approvals, questions and tools each have a deadline of their own.
  return (signal) =>
    connect({
      logger: bridge.logger,
      ...options,
      onTraffic: both(trajectory?.tap(), options.onTraffic),
      config,
      signal,
      answerTimeoutMs: Infinity,
    });
}

type Tap = ConnectOptions["onTraffic"];

function both(ours: Tap, theirs: Tap): Tap {
  if (!ours || !theirs) return ours ?? theirs;
  return (traffic) => {
    ours(traffic);
    return theirs(traffic);
  };
}

export function poolFor(bridge: BridgeOptions, trajectory: Trajectory | undefined): Pool {
  const options = { ...bridge.codex };
  if (options.url === undefined) options.codexHome ??= ownHome();
  else if (options.apiKey) {
    throw new CodexError("invalid_option", "apiKey would log in a server that others share. Log it in where it runs.");
  }
  return createPool({ ...bridge.pool, connect: starter(bridge, options, trajectory) });
}

export function supervisionPoolFor(bridge: BridgeOptions, trajectory: Trajectory | undefined): Pool | undefined {
  return (
    bridge.supervision &&
    oneServer(starter(bridge, pickOptions<ConnectOptions>(bridge.supervision, CONNECT_OPTIONS), trajectory))
  );
}
