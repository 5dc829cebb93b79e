import { appendFileSync } from "node:fs";
import { existingFolder, messageOf, readText } from "@codex-harness/internal";
import type { SandboxMode } from "@codex-harness/protocol";
import { startReviewer } from "@codex-harness/runtime";
import { InvalidArgumentError, Option } from "commander";
import {
  type CommonFlags,
  type ConfinementFlags,
  command,
  confinementOf,
  connectOptions,
  cwdOption,
  EXIT,
  effortOption,
  maxTokensOption,
  modelOption,
  noIsolateOption,
  passEnvOption,
  readDirOption,
  repeatable,
  type Subcommand,
  sandboxOption,
  timeoutOption,
} from "../command.js";
import { Change } from "../review/change.js";
import { checkFindings } from "../review/findings.js";
import { gitlab, rdjson, sarif } from "../review/formats/documents.js";
import { annotations, jobSummary } from "../review/formats/github.js";
import type { Report } from "../review/formats/report.js";
import { textReport } from "../review/formats/text.js";
import { Git } from "../review/git.js";
import { guidelinesFor } from "../review/guidelines.js";
import { partBytesFor, partsOf } from "../review/parts.js";
import { PRIORITIES, REVIEW_INSTRUCTIONS } from "../review/prompt.js";
import { reviewParts } from "../review/rounds.js";
import type { Selection } from "../review/selection.js";
import { workspaceFor } from "../review/workspace.js";
import { print, printError, printJson, progress } from "../terminal/output.js";

interface Flags extends CommonFlags, ConfinementFlags, Selection {
  cwd?: string;
  /** The number of the least urgent priority that fails the run, or -1. */
  failOn: number;
  instructions?: string;
  instructionsFile?: string;
  model?: string;
  effort?: string;
  timeout?: number;
  maxTokens?: number;
  sandbox: SandboxMode;
  ephemeral?: boolean;
  exclude?: string[];
  format: keyof typeof FORMATS;
}

const MAX_INSTRUCTION_BYTES = 100_000;

const FORMATS = {
  text: (report: Report) => print(textReport(report)),
  sarif: (report: Report) => printJson(sarif(report)),
  gitlab: (report: Report) => printJson(gitlab(report)),
  rdjson: (report: Report) => printJson(rdjson(report)),
  github(report: Report) {
    print(annotations(report));
    try {
      if (process.env.GITHUB_STEP_SUMMARY) appendFileSync(process.env.GITHUB_STEP_SUMMARY, jobSummary(report));
    } catch (error) {
      printError(`The job summary was not written to GITHUB_STEP_SUMMARY: ${messageOf(error)}`);
    }
  },
};

function parsePriority(text: string): number {
  const number = /^p?([0-3])$/i.exec(text)?.[1];
  if (number === undefined && text !== "never")
    throw new InvalidArgumentError(`Use ${PRIORITIES.join(", ")} or never.`);
  return Number(number ?? -1);
}

export const reviewCommand: Subcommand = (signal) =>
  command("review", "review a change in a git checkout, in a contained Codex")
    .addOption(new Option("--base <ref>", "the commits on HEAD that REF lacks").conflicts(["commit", "uncommitted"]))
    .addOption(new Option("--commit <sha>", "one commit").conflicts("uncommitted"))
    .option("--head <ref>", "with --base, what to review in place of HEAD")
    .addOption(
      new Option("--staged", "only what is staged, as for a pre-commit hook").conflicts([
        "base",
        "commit",
        "uncommitted",
      ]),
    )
    .option("--uncommitted", "staged, unstaged and untracked changes (the default)")
    .addOption(
      new Option("--fail-on <priority>", "exit 1 for a finding at least this urgent: P0 to P3, or never")
        .argParser(parsePriority)
        .default(3, "P3"),
    )
    .option("--instructions <text>", "what else to look for")
    .option("--instructions-file <file>", "the same, from a file")
    .option("--exclude <glob>", "leave these files out; may be repeated", repeatable)
    .addOption(
      new Option("--format <name>", "the report's format")
        .choices(Object.keys(FORMATS))
        .default("text")
        .conflicts("json"),
    )
    .option("--ephemeral", "save no thread")
    .addOption(sandboxOption())
    .addOption(readDirOption())
    .addOption(passEnvOption())
    .addOption(noIsolateOption())
    .addOption(maxTokensOption())
    .addOption(cwdOption())
    .addOption(modelOption())
    .addOption(effortOption())
    .addOption(timeoutOption())
    .action((flags: Flags) => review(flags, signal));

async function review(flags: Flags, signal: AbortSignal): Promise<void> {
  const { json, model, effort, sandbox, ephemeral, maxTokens, instructionsFile: file } = flags;
  const fromFile = file && (await readText(`the instructions ${file}`, file, MAX_INSTRUCTION_BYTES));
  const change = await Change.read(await Git.open(existingFolder("--cwd", flags.cwd ?? ".")), flags);
  const { subject, base = null, head = null } = change.range;
  const leftOut = { notShown: [...change.binaries], filtered: [...change.filtered], excluded: [...change.excluded] };
  const [firstFile = ""] = [...change.files, ...change.excluded];
  if (change.patches.length === 0) {
    const why = firstFile ? `every file of ${subject} is left out` : `the diff of ${subject} is empty`;
    const empty = { summary: `Nothing to review: ${why}.`, findings: [], ...leftOut };
    // The formats for machines show no summary, and would look like a clean review.
    if (flags.format !== "text") progress(empty.summary, { always: true });
    return json ? printJson({ status: "empty", ...empty, base, head }) : FORMATS[flags.format]({ ...empty, firstFile });
  }

  const instructions = [REVIEW_INSTRUCTIONS, ...(await guidelinesFor(change)), fromFile, flags.instructions]
    .filter(Boolean)
    .join("\n\n");
  await using workspace = await workspaceFor(change);
  await using reviewer = await startReviewer({
    ...connectOptions(flags, signal),
    ...{ cwd: workspace.root, instructions, model, effort, ephemeral },
    ...confinementOf(sandbox, flags),
    // Codex runs `git status` with each turn, outside the sandbox.
    env: change.git.env,
  });
  const parts = partsOf(change.patches, partBytesFor(await reviewer.windowTokens(), instructions));
  const always = parts.length > 1 || Boolean(process.env.CI);
  progress(`Reviewing ${subject} with ${reviewer.model}`, { always });
  const onPartDone = (count: number): void => progress(`Reviewed part ${count} of ${parts.length}`, { always });
  const result = await reviewParts(reviewer, {
    subject,
    parts,
    signal,
    timeoutMs: flags.timeout,
    maxTokens,
    onPartDone,
  });
  const about = { ...leftOut, base, head, model: reviewer.model, threadId: reviewer.threadId, usage: reviewer.usage };
  if (result.error) {
    // No report and no `findings`, so that nothing can read this as a clean review.
    if (json) printJson({ ...result, ...about });
    printError(`The review did not finish. ${result.error.message}`);
    process.exitCode = EXIT.badResult;
    return;
  }
  const [{ summary }, findings] = [result, await checkFindings(result.findings, change, workspace.root)];
  if (json) printJson({ status: "completed", summary, findings, ...about });
  else FORMATS[flags.format]({ summary, findings, ...leftOut, firstFile });
  if (findings.some(({ priority }) => PRIORITIES.indexOf(priority) <= flags.failOn)) process.exitCode = EXIT.badResult;
}
