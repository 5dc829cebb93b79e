import { createHash } from "node:crypto";
import { join, resolve } from "node:path";
import { type Bridge, type BridgeOptions, type Conversation, createBridge, fileStore } from "@codex-harness/bridge";
import { userFolder } from "@codex-harness/internal";
import type { SandboxMode } from "@codex-harness/protocol";
import type { Command } from "commander";
import {
  type CommonFlags,
  type ConfinementFlags,
  confinementOf,
  cwdOption,
  noIsolateOption,
  passEnvOption,
  readDirOption,
  sandboxOption,
} from "../command.js";
import { ChatConsole } from "./console.js";
import { TerminalHost } from "./host.js";
import { stopLeftovers } from "./leftovers.js";
import { chatLoop, recap } from "./loop.js";

/** A script cannot press Ctrl-C, so it does not wait out a long outage. */
const PIPED_RETRY_MS = 60_000;
const ISOLATED =
  "Its commands read nothing else of yours, and cannot leave the sandbox. See --read-dir, --pass-env and --no-isolate.";

export interface ChatFlags extends CommonFlags, ConfinementFlags {
  cwd?: string;
  state?: string;
  model?: string;
  effort?: string;
  sandbox: SandboxMode;
}

export interface ChatPlan {
  /** Names the default state folder, so that chats on different things can run side by side. */
  key: string;
  greeting: string;
  /** `state` is the folder in which the chat keeps what it stores. */
  prepare?(state: string): Promise<BridgeOptions>;
  conversation(bridge: Bridge): Conversation | Promise<Conversation>;
}

export function withChatFlags(command: Command): Command {
  return command
    .addOption(cwdOption())
    .addOption(sandboxOption())
    .addOption(readDirOption())
    .addOption(passEnvOption())
    .addOption(noIsolateOption())
    .option("--state <dir>", "where the conversation is stored (default: in your data folder)");
}

/** Runs a conversation of the bridge in this terminal. */
export async function openChat(flags: ChatFlags, plan: ChatPlan, signal: AbortSignal): Promise<void> {
  const { cwd = ".", model, effort, sandbox } = flags;
  const name = createHash("sha256").update(plan.key).digest("hex").slice(0, 16);
  const state = resolve(flags.state ?? join(userFolder("data", "give --state"), "chats", name));
  const console = new ChatConsole();
  const host = new TerminalHost(console);
  const options = {
    ...{ cwd, model, effort, store: fileStore(state), ...confinementOf(sandbox, flags) },
    retry: process.stdin.isTTY || { forMs: PIPED_RETRY_MS },
    // The chat shows failures and retries itself. With no logger, they would also be process warnings.
    logger: { warn() {} },
    codex: { codexPath: flags.codex, codexHome: flags.codexHome },
    ...(await plan.prepare?.(state)),
  };
  const cut = await stopLeftovers(options);
  await using bridge = await createBridge({ ...options, host });
  const chat = await plan.conversation(bridge);
  const limits = flags.isolate && sandbox !== "danger-full-access" ? [ISOLATED] : [];
  console.note([`${plan.greeting} /help lists the commands.`, ...limits, ...(await recap(chat))].join("\n"));
  if (cut.length > 0) {
    const told = "The last chat ended before these were answered. They may be partly done, and are not run again:";
    console.line([told, ...cut.map((text) => `> ${text}`)].join("\n"));
  }
  await chatLoop(chat, host, console, signal);
}
