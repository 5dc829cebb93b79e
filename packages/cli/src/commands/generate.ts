import type { GenerateResult } from "@codex-harness/generator";
import { Option } from "commander";
import { type CommonFlags, command, EXIT, type Subcommand, timeoutOption } from "../command.js";
import { print, printJson, progress } from "../terminal/output.js";

interface Flags extends CommonFlags {
  out: string;
  codexVersion?: string;
  check?: boolean;
  timeout?: number;
}

const FILES_NAMED = 3;

export const generateCommand: Subcommand = (signal) =>
  command("generate", "write the types and validators of a Codex binary into your project")
    .requiredOption("--out <dir>", "a folder that is new, empty or generated before")
    .addOption(
      new Option("--codex-version <version>", "read this version, installed from npm into a cache").conflicts("codex"),
    )
    .option("--check", "write nothing, and exit 1 if the files are stale")
    .addOption(Object.assign(timeoutOption(), { description: "give up on a run of Codex or npm after this long" }))
    .action((flags: Flags) => generate(flags, signal));

async function generate(flags: Flags, signal: AbortSignal): Promise<void> {
  // It brings a compiler and a formatter, which no other command needs.
  const { generateProtocol } = await import("@codex-harness/generator");
  const { out, codex: codexPath, codexVersion, check = false, timeout: timeoutMs } = flags;
  if (codexVersion) progress(`Installing Codex ${codexVersion}, unless it is in the cache.`);
  const result = await generateProtocol({ out, codexPath, codexVersion, check, timeoutMs, signal });
  if (flags.json) printJson(result);
  else print(`${summary(result, check)}\n${unknownResultsNote(result)}`);
  if (check && result.stale.length > 0) process.exitCode = EXIT.badResult;
}

function summary({ version, out, stale }: GenerateResult, check: boolean): string {
  if (stale.length === 0) return `${out} is up to date with Codex ${version}.`;
  if (!check) return `Wrote the protocol of Codex ${version} to ${out}.`;
  const more = stale.length > FILES_NAMED ? ` and ${stale.length - FILES_NAMED} more` : "";
  return `${out} is stale for Codex ${version}: ${stale.slice(0, FILES_NAMED).join(", ")}${more}. Run this without --check.`;
}

function unknownResultsNote({ unknownResults }: GenerateResult): string {
  if (unknownResults.length === 0) return "";
  const lines = unknownResults.map((method) => `  ${method}\n`);
  return `No response type matches these methods, so their results are unknown:\n${lines.join("")}`;
}
