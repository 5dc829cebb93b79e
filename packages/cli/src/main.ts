import { createRequire } from "node:module";
import { redactor } from "@codex-harness/internal";
import { PINNED_VERSION } from "@codex-harness/protocol";
import { CodexError } from "@codex-harness/runtime";
import { Command, CommanderError } from "commander";
import { EXIT } from "./command.js";
import { bridgeCommand } from "./commands/bridge.js";
import { chatCommand } from "./commands/chat.js";
import { demoCommand } from "./commands/demo.js";
import { doctorCommand } from "./commands/doctor.js";
import { driftCommand } from "./commands/drift.js";
import { generateCommand } from "./commands/generate.js";
import { loginCommand, logoutCommand } from "./commands/login.js";
import { reviewCommand } from "./commands/review.js";
import { runCommand } from "./commands/run.js";
import { sessionsCommand } from "./commands/sessions.js";
import { printError, printJson } from "./terminal/output.js";

const stop = new AbortController();
// Heard once, so that a second Ctrl-C ends the program at once.
for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
process.stdout.on("error", () => stop.abort());

const { version } = createRequire(import.meta.url)("../package.json");
const program = new Command("codex-harness")
  .description("Host OpenAI Codex through codex app-server.")
  .version(`${version} (pinned to Codex ${PINNED_VERSION})`)
  .exitOverride();
for (const subcommand of [
  demoCommand,
  runCommand,
  reviewCommand,
  chatCommand,
  sessionsCommand,
  bridgeCommand,
  driftCommand,
  generateCommand,
  loginCommand,
  logoutCommand,
  doctorCommand,
])
  program.addCommand(subcommand(stop.signal));

// Read from the arguments, since a usage error comes before they are parsed.
const json = process.argv.includes("--json");

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.success : EXIT.couldNotRun;
  if (error instanceof CodexError) {
    if (json) printJson({ error });
    if (!stop.signal.aborted) printError(error.message);
  } else if (!(error instanceof CommanderError)) printError(String((error as Error)?.stack ?? error));
  else if (json && error.exitCode !== 0)
    printJson({ error: new CodexError("invalid_option", redactor()(error.message)) });
}
if (stop.signal.aborted) process.exitCode = EXIT.interrupted;
