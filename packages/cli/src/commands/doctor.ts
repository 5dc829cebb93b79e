import { existingFolder } from "@codex-harness/internal";
import { type CommonFlags, command, connectOptions, cwdOption, EXIT, type Subcommand } from "../command.js";
import { type Check, runChecks } from "../doctor/checks.js";
import { print, printJson } from "../terminal/output.js";

const COLUMN = 9;

export const doctorCommand: Subcommand = (signal) =>
  command("doctor", "check the binary, version, login, sandbox, hook trust, drift and the machine")
    .addOption(cwdOption())
    .action(async (flags: CommonFlags & { cwd?: string }) => {
      const checks = await runChecks(connectOptions(flags, signal), existingFolder("--cwd", flags.cwd ?? "."));
      const ok = checks.every(({ status }) => status !== "failed");
      if (flags.json) printJson({ ok, checks });
      else print(checks.map(formatCheck).join(""));
      if (!ok) process.exitCode = EXIT.badResult;
    });

function formatCheck({ name, status, message }: Check): string {
  return `${status.padEnd(COLUMN)}${name.padEnd(COLUMN)}${message.replaceAll("\n", `\n${" ".repeat(2 * COLUMN)}`)}\n`;
}
