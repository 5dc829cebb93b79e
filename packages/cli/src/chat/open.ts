import { createHash } from "node:crypto";
import { join, resolve } from "node:path";
import { type Bridge, type BridgeOptions, type Conversation, createBridge, fileStore } from "@codex-harness/bridge";
import type { SandboxMode } from "@codex-harness/protocol";
import type { Command } from "commander";
import envPaths from "env-paths";
import { type CommonFlags, cwdOption, sandboxOption } from "../command.js";
import { ChatConsole } from "./console.js";
import { TerminalHost } from "./host.js";
import { chatLoop, recap } from "./loop.js";

export interface ChatFlags extends CommonFlags {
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
    .option("--state <dir>", "where the conversation is stored (default: in your data folder)");
}

/** Runs a conversation of the bridge in this terminal. */
export async function openChat(flags: ChatFlags, plan: ChatPlan, signal: AbortSignal): Promise<void> {
  const { cwd, model, effort, sandbox } = flags;
  const name = createHash("sha256").update(plan.key).digest("hex").slice(0, 16);
  const state = resolve(flags.state ?? join(envPaths("codex-harness", { suffix: "" }).data, "chats", name));
  const console = new ChatConsole();
  const host = new TerminalHost(console);
  await using bridge = await createBridge({
    ...{ cwd, model, effort, sandbox, host, store: fileStore(state) },
    // The bridge warns when the store lies inside cwd, as in the home folder. Here all conversations are the user's own.
    logger: { warn() {} },
    codex: { codexPath: flags.codex, codexHome: flags.codexHome },
    ...(await plan.prepare?.(state)),
  });
  const chat = await plan.conversation(bridge);
  const earlier = await recap(chat);
  console.note([`${plan.greeting} /help lists the commands.`, ...earlier].join("\n"));
  await chatLoop(chat, host, console, signal);
}
