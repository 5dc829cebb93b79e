import { existingFolder, readText } from "@codex-harness/internal";
import { startReviewer } from "@codex-harness/runtime";
import { InvalidArgumentError, Option } from "commander";
import {
  type CommonFlags,
  command,
  connectOptions,
  cwdOption,
  EXIT,
  effortOption,
  modelOption,
  type Subcommand,
  timeoutOption,
} from "../command.js";
import { readChange, type Selection } from "../review/diff.js";
import {
  formatReview,
  PRIORITIES,
  REVIEW_INSTRUCTIONS,
  REVIEW_SCHEMA,
  type Review,
  reviewPrompt,
  tidy,
} from "../review/findings.js";
import { print, printError, printJson, progress } from "../terminal/output.js";

interface Flags extends CommonFlags, Selection {
  cwd?: string;
  /** The number of the least urgent priority that fails the run, or -1. */
  failOn: number;
  instructions?: string;
  instructionsFile?: string;
  model?: string;
  effort?: string;
  timeout?: number;
}

const MOST_INSTRUCTION_BYTES = 100_000;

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
    .option("--uncommitted", "staged, unstaged and untracked changes (the default)")
    .addOption(
      new Option("--fail-on <priority>", "exit 1 for a finding at least this urgent: P0 to P3, or never")
        .argParser(parsePriority)
        .default(3, "P3"),
    )
    .option("--instructions <text>", "what else to look for")
    .option("--instructions-file <file>", "the same, from a file")
    .addOption(cwdOption())
    .addOption(modelOption())
    .addOption(effortOption())
    .addOption(timeoutOption())
    .action((flags: Flags) => review(flags, signal));

async function review(flags: Flags, signal: AbortSignal): Promise<void> {
  const { json, model, effort, instructionsFile: file } = flags;
  const fromFile = file && (await readText(`the instructions ${file}`, file, MOST_INSTRUCTION_BYTES));
  const instructions = [REVIEW_INSTRUCTIONS, fromFile, flags.instructions].filter(Boolean).join("\n\n");
  const change = await readChange(existingFolder("--cwd", flags.cwd ?? "."), flags);
  if (!change.diff.trim()) {
    const summary = `Nothing to review: the diff of ${change.subject} is empty.`;
    return json ? printJson({ status: "empty", summary, findings: [] }) : print(`${summary}\n`);
  }

  await using reviewer = await startReviewer({
    ...connectOptions(flags, signal),
    cwd: change.root,
    model,
    effort,
    instructions,
  });
  progress(`Reviewing ${change.subject} with ${reviewer.model}`);
  const round = { outputSchema: REVIEW_SCHEMA, signal, timeoutMs: flags.timeout };
  const { status, output, error, usage, threadId } = await reviewer.review<Review>(reviewPrompt(change), round);
  const { notShown } = change;
  const about = { notShown, model: reviewer.model, threadId, usage };
  if (status !== "completed") {
    // No `findings` here, so that nothing can read this as a clean review.
    if (json) printJson({ status, error, ...about });
    printError(`The review did not finish. ${error.message}`);
    process.exitCode = EXIT.badResult;
    return;
  }
  const result = tidy(output, change.root);
  if (json) printJson({ status, ...result, ...about });
  else
    print(
      formatReview(result) +
        notShown.map((file) => `Not shown to the reviewer, being binary: ${JSON.stringify(file)}\n`).join(""),
    );
  if (result.findings.some(({ priority }) => PRIORITIES.indexOf(priority) <= flags.failOn))
    process.exitCode = EXIT.badResult;
}
