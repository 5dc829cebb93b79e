import { fstatSync } from "node:fs";
import { addAbortSignal } from "node:stream";
import { readText } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/runtime";
import { printError, progress } from "./output.js";

const MAX_INPUT_BYTES = 4 * 1024 * 1024;

export interface PromptArguments {
  prompt: string | undefined;
  /** Present when standard input is to follow the prompt. */
  dash: string | undefined;
}

/** Standard input is waited for only when it was asked for. */
export async function readPrompt(
  { prompt = "-", dash }: PromptArguments,
  signal: AbortSignal,
): Promise<{ text: string } & AsyncDisposable> {
  const readsInput = prompt === "-" || dash !== undefined;
  if (readsInput && process.stdin.isTTY) progress("Type the prompt, then press Ctrl-D.");
  const piped = readsInput ? await readText("the prompt", addAbortSignal(signal, process.stdin), MAX_INPUT_BYTES) : "";
  const text = [prompt === "-" ? "" : prompt, piped].filter(Boolean).join("\n\n");
  if (!text.trim())
    throw new CodexError("invalid_option", "The prompt is empty. Give it as an argument or on standard input.");
  const stop = readsInput ? undefined : warnOfInput();
  return { text, [Symbol.asyncDispose]: async () => stop?.() };
}

function warnOfInput(): (() => void) | undefined {
  const warn = (): void => printError('Standard input is ignored. To add it to the prompt, end the command with "-".');
  const input = fstatSync(0);
  if (input.isFile() && input.size > 0) warn();
  if (!input.isFIFO() && !input.isSocket()) return undefined;
  // Only reading tells whether a pipe holds anything.
  process.stdin.once("data", warn).on("error", () => {});
  return () => void process.stdin.destroy();
}
