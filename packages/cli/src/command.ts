import type { ConnectOptions } from "@codex-harness/runtime";
import { Command, InvalidArgumentError, Option } from "commander";

export const EXIT = { success: 0, badResult: 1, couldNotRun: 2, interrupted: 130 } as const;

/** Aborts on Ctrl-C, on SIGTERM, and when standard output is closed. */
export type Subcommand = (signal: AbortSignal) => Command;

export interface CommonFlags {
  codex?: string;
  codexHome?: string;
  json?: boolean;
}

/** A subcommand with the flags that all of them take. */
export function command(name: string, description: string, { json = true } = {}): Command {
  const made = new Command(name)
    .description(description)
    .option("--codex <path>", "the Codex executable (default: CODEX_PATH, an installed @openai/codex, then PATH)")
    .option("--codex-home <dir>", "the Codex home (default: CODEX_HOME, else ~/.codex)")
    .exitOverride();
  return json ? made.option("--json", "print one JSON document") : made;
}

export function connectOptions(flags: CommonFlags, signal: AbortSignal): ConnectOptions {
  return { codexPath: flags.codex, codexHome: flags.codexHome, signal };
}

export const cwdOption = (): Option => new Option("-C, --cwd <dir>", "the folder to work in (default: this one)");
export const modelOption = (): Option => new Option("-m, --model <name>", "the model (default: the Codex home's)");
export const effortOption = (): Option => new Option("--effort <level>", "reasoning effort, such as low or high");

export const sandboxOption = (): Option =>
  new Option("-s, --sandbox <mode>", "what commands may change")
    .choices(["read-only", "workspace-write", "danger-full-access"])
    .default("read-only");

/** Parses to milliseconds. */
export const timeoutOption = (): Option =>
  new Option("--timeout <seconds>", "stop the turn after this long").argParser((text) => {
    if (Number(text) > 0) return Number(text) * 1000;
    throw new InvalidArgumentError("Give a number of seconds above 0.");
  });

export function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number above 0.");
}

export const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const maxTokensOption = (): Option =>
  new Option("--max-tokens <count>", "stop after this many tokens").argParser(parseCount);
