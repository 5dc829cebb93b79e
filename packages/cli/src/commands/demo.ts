import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { connect } from "@codex-harness/runtime";
import { type Script, say, scriptedHome, shell, think } from "@codex-harness/testing";
import { type CommonFlags, command, EXIT, type Subcommand } from "../command.js";
import { print, printError, printJson } from "../terminal/output.js";
import { describeUsage, showTurn } from "../terminal/turn-view.js";

const PROMPT = "Count the lines of notes.txt and save the count to count.txt.";
const NOTES = ["Pin the schema", "Run a turn", "Leave nothing behind"];

// The answer quotes what the commands really printed.
const SCRIPT: Script = [
  [think("I will count the lines first."), shell("wc -l notes.txt")],
  // Codex shows no item for a command that the sandbox fails at once, so this one takes a moment.
  shell("sleep 0.5; wc -l < notes.txt > count.txt"),
  ({ toolOutputs }) => {
    const [count, write] = toolOutputs.map((output) => output.split("Output:\n").at(-1)?.trim());
    return say(`wc printed "${count}". Saving the count gave: ${write || "no error"}`.split(/(?<= )/));
  },
];

export const demoCommand: Subcommand = (signal) =>
  command("demo", "run the real Codex against a scripted model, in a throwaway home; needs no account").action(
    (flags: CommonFlags) => demo(flags, signal),
  );

async function demo(flags: CommonFlags, signal: AbortSignal): Promise<void> {
  const line = (text: string): void => void (flags.json || print(`${text}\n`));
  await using home = await scriptedHome(SCRIPT);
  await writeFile(join(home.cwd, "notes.txt"), `${NOTES.join("\n")}\n`);
  await using codex = await connect({ codexPath: flags.codex, codexHome: home.codexHome, signal });
  line(`Codex ${codex.version}, its commands and its read-only sandbox are real. The model is scripted.`);
  line(`\n> ${PROMPT}\n`);

  const turn = (await codex.startThread({ cwd: home.cwd, signal })).send(PROMPT, { signal });
  await showTurn(turn, { note: line });
  const outcome = await turn.outcome;
  if (flags.json) printJson(outcome);
  line(`\nAnswer: ${outcome.text}\nStatus: ${outcome.status}\nUsage:  ${describeUsage(outcome.usage)} (scripted)`);

  const counted = home.model.requests[1]?.toolOutput?.includes(`${NOTES.length} notes.txt`);
  const refused = !existsSync(join(home.cwd, "count.txt"));
  if (outcome.error || !counted || !refused) {
    printError(outcome.error?.message ?? "Codex's sandbox does not work on this machine. The output above shows how.");
    process.exitCode = EXIT.badResult;
    return;
  }
  line("\nThe sandbox refused the write: count.txt does not exist.");
  line(`To use a real model, log in with "npx @openai/codex login" and then, where codex-harness is installed, run:`);
  line('  npx codex-harness run "Summarise this repository"');
}
