import { join, resolve } from "node:path";
import type { ScriptedModel } from "@codex-harness/testing";
import { Option } from "commander";
import { type ChatFlags, openChat, withChatFlags } from "../chat/open.js";
import { SCRIPTED_HELP, scriptHome } from "../chat/scripted.js";
import { command, effortOption, modelOption, type Subcommand } from "../command.js";

export const chatCommand: Subcommand = (signal) =>
  withChatFlags(command("chat", "talk to Codex; the conversation goes on after a restart", { json: false }))
    .addOption(modelOption())
    .addOption(effortOption())
    .addOption(new Option("--scripted", "use a scripted model, which needs no account").conflicts("codexHome"))
    .action((flags: ChatFlags & { scripted?: boolean }) => chat(flags, signal));

async function chat(flags: ChatFlags & { scripted?: boolean }, signal: AbortSignal): Promise<void> {
  const cwd = resolve(flags.cwd ?? ".");
  const id = flags.scripted ? `scripted:${cwd}` : cwd;
  let model: ScriptedModel | undefined;
  const prepare = async (state: string) => {
    const codexHome = join(state, "scripted-home");
    model = await scriptHome(codexHome);
    return { codex: { codexPath: flags.codex, codexHome } };
  };
  const plan = flags.scripted ? { prepare, greeting: SCRIPTED_HELP } : { greeting: `Codex works in ${cwd}.` };
  await openChat(flags, { ...plan, key: id, conversation: (bridge) => bridge.conversation(id) }, signal).finally(() =>
    model?.close(),
  );
}
