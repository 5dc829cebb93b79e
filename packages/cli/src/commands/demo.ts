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

const ON_WINDOWS = process.platform === "win32";
// Codex shows no item for a command that the sandbox fails at once, so the second takes a moment.
const { count: COUNT, save: SAVE } = ON_WINDOWS
  ? {
      count: "Get-Content notes.txt | Measure-Object -Line",
      save: "sleep 1; (Get-Content notes.txt).Count > count.txt",
    }
  : { count: "wc -l notes.txt", save: "sleep 0.5; wc -l < notes.txt > count.txt" };

// The answer quotes what the commands really printed.
const SCRIPT: Script = [
  [think("I will count the lines first."), shell(COUNT)],
  shell(SAVE),
  ({ toolOutputs }) => {
    const [count, write] = toolOutputs.map((output) => output.split("Output:\n").at(-1)?.trim());
    return say(
      `${ON_WINDOWS ? "PowerShell" : "wc"} printed "${count}". Saving the count gave: ${write || "no error"}`.split(
        /(?<= )/,
      ),
    );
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
  if (ON_WINDOWS) line("Reads cannot be confined on Windows, so this runs with isolate: false.");
  line(`\n> ${PROMPT}\n`);

  const turn = (await codex.startThread({ cwd: home.cwd, isolate: !ON_WINDOWS, signal })).send(PROMPT, { signal });
  await showTurn(turn, { note: line });
  const outcome = await turn.outcome;
  if (flags.json) printJson(outcome);
  line(`\nAnswer: ${outcome.text}\nStatus: ${outcome.status}\nUsage:  ${describeUsage(outcome.usage)} (scripted)`);

  const counted = new RegExp(`^\\s*${NOTES.length}\\s`, "m").test(home.model.requests[1]?.toolOutput ?? "");
  const refused = !existsSync(join(home.cwd, "count.txt"));
  if (outcome.error || !counted || !refused) {
    printError(outcome.error?.message ?? "Codex's sandbox does not work on this machine. The output above shows how.");
    process.exitCode = EXIT.badResult;
    return;
  }
  line("\nThe sandbox refused the write: count.txt does not exist.");
  line(`To use a real model, go to where codex-harness is installed, log in with "npx codex-harness login", and run:`);
  line(`  npx codex-harness run ${ON_WINDOWS ? "--no-isolate " : ""}"Summarise this repository"`);
}
