import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  callTool,
  type ModelReply,
  type ModelRequest,
  patch,
  type ScriptedModel,
  say,
  scriptedConfig,
  shell,
  stall,
  startModel,
} from "@codex-harness/testing";

export const SCRIPTED_HELP =
  'The model is scripted; Codex and its commands are real. Try "run ls", "write notes.txt", "ask" or "slow".';

const COLOURS = ["Red", "Blue"].map((label) => ({ label, description: `Paint it ${label.toLowerCase()}` }));
const words = (text: string) => say(text.split(/(?<= )/));

function respond({ prompt, toolOutput }: ModelRequest): ModelReply {
  if (toolOutput !== undefined) return words(`The result was: ${toolOutput.split("Output:\n").at(-1)?.trim()}`);
  const [, verb, rest = ""] = /^(\w+) ?(.*)$/.exec(prompt) ?? [];
  if (verb === "run" && rest) return shell(rest);
  if (verb === "write" && rest) return patch({ [rest]: "Written by the scripted model." });
  if (verb === "ask") {
    return callTool("request_user_input", {
      questions: [{ id: "colour", header: "Colour", question: "Which colour?", options: COLOURS }],
    });
  }
  if (verb !== "slow") return words(`You said: ${prompt}`);
  const notice = say("This takes ten seconds. Type something meanwhile, or /stop.", { phase: "commentary" });
  return [notice, stall(sleep(10_000, undefined, { ref: false })), words("Done waiting.")];
}

/** Points a lasting home at a scripted model, whose port differs at each start. */
export async function scriptHome(codexHome: string): Promise<ScriptedModel> {
  await mkdir(codexHome, { recursive: true, mode: 0o700 });
  const model = await startModel(respond, { record: false });
  await writeFile(join(codexHome, "config.toml"), scriptedConfig(model));
  return model;
}
