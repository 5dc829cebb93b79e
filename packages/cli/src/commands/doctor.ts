import { existingFolder } from "@codex-harness/internal";
import { command, cwdOption, EXIT, type Subcommand } from "../command.js";
import { type Check, runChecks } from "../doctor/checks.js";
import { print, printJson } from "../terminal/output.js";
import { apiKeyOption, bridgeOption, deviceOption, homeOf, type LoginFlags, logIn } from "./login.js";

const COLUMN = 9;

export const doctorCommand: Subcommand = (signal) =>
  command("doctor", "check the binary, version, login, sandbox, hook trust, drift and the machine")
    .addOption(cwdOption())
    .addOption(bridgeOption())
    .option("--login", "log in if the login check fails, and check again")
    .addOption(deviceOption().implies({ login: true }))
    .addOption(apiKeyOption().implies({ login: true }))
    .action(async (flags: LoginFlags & { cwd?: string; login?: boolean }) => {
      const check = (): Promise<Check[]> => runChecks(homeOf(flags, signal), existingFolder("--cwd", flags.cwd ?? "."));
      let checks = await check();
      if (flags.login && checks.some(({ name, status }) => name === "login" && status === "failed")) {
        await logIn(flags, signal);
        checks = await check();
      }
      const ok = checks.every(({ status }) => status !== "failed");
      if (flags.json) printJson({ ok, checks });
      else print(checks.map(formatCheck).join(""));
      if (!ok) process.exitCode = EXIT.badResult;
    });

function formatCheck({ name, status, message }: Check): string {
  return `${status.padEnd(COLUMN)}${name.padEnd(COLUMN)}${message.replaceAll("\n", `\n${" ".repeat(2 * COLUMN)}`)}\n`;
}
