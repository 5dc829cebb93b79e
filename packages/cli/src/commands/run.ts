import { addAbortSignal } from "node:stream";
import { messageOf, readText } from "@codex-harness/internal";
import type { SandboxMode } from "@codex-harness/protocol";
import { CodexError, connect, type Schema } from "@codex-harness/runtime";
import {
  type CommonFlags,
  command,
  connectOptions,
  cwdOption,
  EXIT,
  effortOption,
  modelOption,
  type Subcommand,
  sandboxOption,
  timeoutOption,
} from "../command.js";
import { print, printError, printJson, progress } from "../terminal/output.js";
import { describeUsage, showTurn } from "../terminal/turn-view.js";

interface Flags extends CommonFlags {
  cwd?: string;
  model?: string;
  effort?: string;
  sandbox: SandboxMode;
  resume?: string;
  outputSchema?: string;
  timeout?: number;
}

const MIB = 1024 * 1024;

export const runCommand: Subcommand = (signal) =>
  command("run", "run one turn and print the answer")
    .argument("[prompt]", "what to ask (default, or -: standard input)")
    .addOption(cwdOption())
    .addOption(modelOption())
    .addOption(effortOption())
    .addOption(sandboxOption())
    .option("--resume <thread>", "continue this thread")
    .option("--output-schema <file>", "a JSON Schema that the answer must fit")
    .addOption(timeoutOption())
    .action((prompt: string | undefined, flags: Flags) => runTurn(prompt, flags, signal));

async function runTurn(argument: string | undefined, flags: Flags, signal: AbortSignal): Promise<void> {
  const { cwd, model, effort, sandbox, resume, json } = flags;
  const outputSchema = flags.outputSchema === undefined ? undefined : await readSchema(flags.outputSchema);
  const prompt = await readPrompt(argument, signal);

  await using codex = await connect(connectOptions(flags, signal));
  const options = { cwd, model, effort, sandbox, signal };
  const thread = await (resume === undefined ? codex.startThread(options) : codex.resumeThread(resume, options));
  const turn = thread.send(prompt, { signal, outputSchema, timeoutMs: flags.timeout });
  await showTurn(turn, { answer: json || outputSchema ? undefined : print, note: progress });
  const outcome = await turn.outcome;

  if (json) printJson(outcome);
  else if (outputSchema && outcome.status === "completed") printJson(outcome.output);
  if (outcome.turnId) progress(`${describeUsage(outcome.usage)}. Continue with --resume ${thread.id}`);
  if (!outcome.error) return;
  printError(outcome.error.message);
  process.exitCode = outcome.turnId || outcome.status !== "failed" ? EXIT.badResult : EXIT.couldNotRun;
}

async function readPrompt(argument: string | undefined, signal: AbortSignal): Promise<string> {
  if (argument === undefined && process.stdin.isTTY) progress("Type the prompt, then press Ctrl-D.");
  const piped = argument === undefined || argument === "-";
  const prompt = piped ? await readText("the prompt", addAbortSignal(signal, process.stdin), 4 * MIB) : argument;
  if (prompt.trim()) return prompt;
  throw new CodexError("invalid_option", "The prompt is empty. Give it as an argument or on standard input.");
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
