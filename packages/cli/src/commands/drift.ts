import type { Severity } from "@codex-harness/drift";
import { InvalidArgumentError, Option } from "commander";
import { type CommonFlags, command, EXIT, repeatable, type Subcommand, timeoutOption } from "../command.js";
import { matcherFor } from "../exclude.js";
import { print, printJson, progress } from "../terminal/output.js";

interface Flags extends CommonFlags {
  codexVersion?: string;
  from?: string;
  to?: string;
  methods?: string[];
  format: "text" | "markdown";
  failOn?: Severity | "never";
  project?: string;
  exclude?: string[];
  baseline?: string;
  updateBaseline?: boolean;
  all?: boolean;
  live?: boolean;
  timeout?: number;
}

export const driftCommand: Subcommand = (signal) =>
  command("drift", "compare a Codex binary's protocol with the pinned one")
    .addOption(
      new Option("--codex-version <version>", "check this version, installed from npm into a cache").conflicts("codex"),
    )
    .option("--from <path>", "the old side: a binary or a saved bundle (default: the pin)")
    .addOption(
      new Option("--to <path>", "the new side: a binary or a saved bundle").conflicts(["codex", "codexVersion"]),
    )
    .option(
      "--project <dir>",
      "count only the changes that this project can meet, and check how it starts Codex",
      oneProject,
    )
    .option("--exclude <glob>", "leave these files of the project out; may be repeated", repeatable)
    .option("--baseline <file>", "a file of accepted changes, which do not count")
    .option("--update-baseline", "write that file, accepting the changes that count")
    .option("--all", "with --project, list every change")
    .option("--methods <names>", "mark these methods, separated by commas (default: those of codex-harness)", addNames)
    .addOption(
      new Option("--format <format>", "how to print the report")
        .choices(["text", "markdown"])
        .default("text")
        .conflicts("json"),
    )
    .addOption(
      new Option(
        "--fail-on <level>",
        "exit 1 for a change of this severity or worse (default: widened, or breaking with --project)",
      ).choices(["breaking", "widened", "additive", "cosmetic", "never"]),
    )
    .option("--live", "also drive the binary, against a scripted model in a throwaway home")
    .addOption(Object.assign(timeoutOption(), { description: "give up on a run of Codex or npm after this long" }))
    .action((flags: Flags) => drift(flags, signal));

function oneProject(folder: string, earlier: string | undefined): string {
  if (earlier === undefined) return folder;
  throw new InvalidArgumentError("Give one project, such as the folder that holds them all.");
}

function addNames(text: string, earlier: string[] = []): string[] {
  const names = text.match(/[^\s,]+/g);
  if (names) return [...earlier, ...names];
  throw new InvalidArgumentError("Name at least one method, such as turn/start.");
}

async function drift(flags: Flags, signal: AbortSignal): Promise<void> {
  // Loaded on demand, so that the other commands do not pay for it at start-up.
  const { checkDrift, failsOn, formatReport } = await import("@codex-harness/drift");
  const { codex: codexPath, codexVersion, from, to, methods, live, timeout: timeoutMs } = flags;
  if (codexVersion) progress(`Installing Codex ${codexVersion}, unless it is in the cache.`);
  if (live) progress("The live checks take some seconds.");
  const { project, baseline, failOn, all } = flags;
  const updateBaseline = flags.updateBaseline && (failOn === undefined || failOn === "never" || failOn);
  const gate = { project, exclude: flags.exclude && matcherFor(flags.exclude), baseline, updateBaseline };
  const report = await checkDrift({ codexPath, codexVersion, from, to, methods, live, timeoutMs, signal, ...gate });
  if (updateBaseline) progress(`Wrote ${baseline}.`, { always: true });
  if (flags.json) printJson(report);
  else print(formatReport(report, flags.format, { all, failOn }));
  if (failsOn(report, failOn)) process.exitCode = EXIT.badResult;
}
