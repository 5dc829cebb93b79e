import { writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { existingFolder, messageOf, readText } from "@codex-harness/internal";
import type { SandboxMode, ThreadSourceKind } from "@codex-harness/protocol";
import { type Codex, CodexError, connect, type Sandbox, type Schema, type Thread } from "@codex-harness/runtime";
import { isReview, nestConfig, paged } from "@codex-harness/runtime/internal";
import { Argument, type Command, Option } from "commander";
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
  parseCount,
  passEnvOption,
  readDirOption,
  repeatable,
  type Subcommand,
  sandboxOption,
  timeoutOption,
} from "../command.js";
import { print, printError, printJson, progress } from "../terminal/output.js";
import { type PromptArguments, readPrompt } from "../terminal/prompt.js";
import { describeUsage, showTurn } from "../terminal/turn-view.js";
import { type ConfigFlags, configOf, parseOverride } from "./run-config.js";

interface Flags extends CommonFlags, ConfinementFlags, ConfigFlags {
  cd?: string;
  model?: string;
  effort?: string;
  sandbox?: SandboxMode;
  image?: string[];
  addDir?: string[];
  outputLastMessage?: string;
  ephemeral?: boolean;
  jsonl?: boolean;
  resume?: string;
  outputSchema?: string;
  timeout?: number;
  maxTokens?: number;
  maxSteps?: number;
}

const MIB = 1024 * 1024;

export const runCommand: Subcommand = (signal) =>
  command("run", "run one turn and print the answer")
    .argument("[prompt]", "what to ask (default, or -: standard input)")
    .addArgument(new Argument("[-]", "add standard input to the prompt").choices(["-"]))
    .addOption(cwdOption())
    .addOption(new Option("--cd <dir>", "the same, as codex exec calls it").conflicts("cwd"))
    .option("--skip-git-repo-check", "changes nothing, since any folder will do")
    .option("-p, --profile <name>", "add the settings of NAME.config.toml in the Codex home")
    .addOption(modelOption())
    .addOption(effortOption())
    .addOption(sandboxOption())
    .addOption(readDirOption())
    .addOption(passEnvOption())
    .addOption(noIsolateOption())
    .option("-c, --config <key=value>", "override a Codex setting; may be repeated", parseOverride)
    .option("-i, --image <file>", "attach an image; may be repeated", repeatable)
    .option("--add-dir <dir>", "another folder that workspace-write may change; may be repeated", repeatable)
    .option("-o, --output-last-message <file>", "also write the answer to this file")
    .addOption(new Option("--ephemeral", "save no thread").conflicts("resume"))
    .addOption(new Option("--jsonl", "print each event as a line of JSON, and then the outcome").conflicts("json"))
    .option("--resume <thread>", 'continue this thread, or with "last" the folder\'s latest')
    .option("--output-schema <file>", "a JSON Schema that the answer must fit")
    .addOption(timeoutOption())
    .addOption(maxTokensOption())
    .option("--max-steps <count>", "stop after this many calls to the model", parseCount)
    .action(async (prompt: string | undefined, dash: string | undefined, flags: Flags, self: Command) => {
      const sandbox = self.getOptionValueSource("sandbox") === "default" ? undefined : flags.sandbox;
      const cwd = flags.cwd ?? flags.cd;
      const config = await configOf({ ...flags, cwd });
      return runTurn({ prompt, dash }, { ...flags, cwd, config, sandbox }, signal);
    });

async function runTurn(words: PromptArguments, flags: Flags, signal: AbortSignal): Promise<void> {
  const { json, jsonl, maxTokens, maxSteps, outputLastMessage: file } = flags;
  const outputSchema = flags.outputSchema === undefined ? undefined : await readSchema(flags.outputSchema);
  if (file !== undefined) existingFolder("The folder of -o", dirname(file));
  const images = (flags.image ?? []).map((path) => ({ type: "localImage", path: resolve(path) }) as const);
  await using input = await readPrompt(words, signal);

  await using codex = await connect({ ...connectOptions(flags, signal), config: flags.config });
  const thread = await openThread(codex, flags, signal);
  const options = { signal, outputSchema, maxTokens, maxSteps, timeoutMs: flags.timeout };
  const turn = thread.send([{ type: "text", text: input.text }, ...images], options);
  const streams = process.stdout.isTTY && !json && !outputSchema;
  if (jsonl) for await (const event of turn) print(`${JSON.stringify(event)}\n`);
  else await showTurn(turn, { answer: streams ? print : undefined, note: progress });
  const outcome = await turn.outcome;

  if (jsonl) print(`${JSON.stringify({ type: "outcome", ...outcome })}\n`);
  else if (json) printJson(outcome);
  else if (outcome.status === "completed" && outputSchema) printJson(outcome.output);
  else if (outcome.status === "completed" && !streams) process.stdout.write(`${outcome.text}\n`);
  const next = flags.ephemeral ? "" : ` Continue with --resume ${thread.id}`;
  if (outcome.turnId) progress(`${describeUsage(outcome.usage)}.${next}`);
  // An older answer must not pass for this run's.
  if (file !== undefined) await writeAnswer(file, outcome.error ? "" : outcome.text);
  if (!outcome.error) return;
  printError(outcome.error.message);
  process.exitCode = outcome.turnId || outcome.status !== "failed" ? EXIT.badResult : EXIT.couldNotRun;
}

function writeAnswer(file: string, text: string): Promise<void> {
  return writeFile(file, text).catch((cause) => {
    throw new CodexError("invalid_option", `The answer could not be written to ${file}: ${messageOf(cause)}`, {
      cause,
    });
  });
}

/** Each turn carries its own sandbox, so Codex would ignore these overrides. */
interface SandboxOverrides {
  sandbox_mode?: SandboxMode;
  sandbox_workspace_write?: {
    writable_roots?: string[];
    network_access?: boolean;
    exclude_slash_tmp?: boolean;
    exclude_tmpdir_env_var?: boolean;
  };
}

function sandboxOf({ sandbox, config = {}, addDir, cwd = "." }: Flags): Sandbox {
  const { sandbox_mode, sandbox_workspace_write: limits = {} } = nestConfig(config) as SandboxOverrides;
  const mode = sandbox ?? sandbox_mode ?? "read-only";
  const writableRoots = addDir?.map((folder) => existingFolder("--add-dir", resolve(cwd, folder)));
  if (writableRoots && mode === "read-only") {
    throw new CodexError("invalid_option", "--add-dir makes a folder writable, so it needs --sandbox workspace-write.");
  }
  if (mode !== "workspace-write") return mode;
  const writableTemp = limits.exclude_slash_tmp || limits.exclude_tmpdir_env_var ? false : undefined;
  const roots = [...(writableRoots ?? []), ...(limits.writable_roots ?? [])];
  return { mode, writableRoots: roots, network: limits.network_access, writableTemp };
}

async function openThread(codex: Codex, flags: Flags, signal: AbortSignal): Promise<Thread> {
  const { cwd, model, effort, resume, ephemeral } = flags;
  const options = { cwd, model, effort, signal, ...confinementOf(sandboxOf(flags), flags) };
  if (resume === undefined) return codex.startThread({ ...options, params: { ephemeral } });
  // A thread keeps its model and its provider, unless the resume names others.
  const chosen: { model?: string; model_provider?: string } = flags.config ?? {};
  const resuming = { ...options, model: model ?? chosen.model, params: { modelProvider: chosen.model_provider } };
  if (resume !== "last") return codex.resumeThread(resume, resuming);
  const folder = existingFolder("--cwd", cwd ?? ".");
  const sourceKinds: ThreadSourceKind[] = ["cli", "vscode", "exec", "appServer"];
  const threads = paged((cursor) =>
    codex.request("thread/list", {
      cwd: folder,
      cursor,
      limit: 10,
      sortKey: "updated_at",
      modelProviders: [],
      sourceKinds,
    }),
  );
  for await (const { id: threadId } of threads) {
    // A review's thread has read code that nobody trusts.
    if (!(await isReview(codex, threadId))) return codex.resumeThread(threadId, resuming);
  }
  throw new CodexError("thread_not_found", `No thread has run in ${folder}.`);
}

async function readSchema(path: string): Promise<Schema> {
  const text = await readText(`the output schema ${path}`, path, MIB);
  try {
    const schema: unknown = JSON.parse(text);
    if (typeof schema !== "object" || schema === null) throw new Error("it holds no object");
    return schema as Schema;
  } catch (cause) {
    throw new CodexError("invalid_schema", `The output schema ${path} is not valid JSON: ${messageOf(cause)}`);
  }
}
