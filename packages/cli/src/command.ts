import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { CodexError, type Sandbox } from "@codex-harness/protocol";
import type { ConnectOptions } from "@codex-harness/runtime";
import { detailOf } from "@codex-harness/runtime/internal";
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

export interface ConfinementFlags {
  /** True unless `--no-isolate` is given. */
  isolate: boolean;
  readDir?: string[];
  passEnv?: string[];
}

export const readDirOption = (): Option =>
  new Option("--read-dir <dir>", "another folder that commands may read; may be repeated").argParser<string[]>(
    repeatable,
  );
export const passEnvOption = (): Option =>
  new Option("--pass-env <name>", "a variable that commands may see; may be repeated").argParser<string[]>(repeatable);
export const noIsolateOption = (): Option =>
  new Option("--no-isolate", "let commands read every file of yours").conflicts("readDir");

/** The options of a thread or a reviewer. Paths start from where the command was typed. */
export function confinementOf(
  sandbox: Sandbox,
  { isolate, readDir, passEnv }: ConfinementFlags,
): { sandbox: Sandbox; isolate: false | undefined; passEnv: string[] | undefined } {
  const missing = readDir?.find((path) => !existsSync(path));
  if (missing !== undefined) throw new CodexError("invalid_option", `--read-dir is ${missing}, which does not exist.`);
  const readableRoots = readDir?.map((path) => resolve(path));
  return { sandbox: { ...detailOf(sandbox), readableRoots } as Sandbox, isolate: isolate ? undefined : false, passEnv };
}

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
