import type { ChildProcess } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { abortError, after, deferred, messageOf, onAbort, settlesWithin } from "@codex-harness/internal";
import { CodexError, type ErrorCode } from "@codex-harness/protocol";
import spawn from "cross-spawn";

export interface Limits {
  signal?: AbortSignal;
  /** How long each run of Codex and each live check may take. Default: 30,000, and 600,000 for an install. */
  timeoutMs?: number;
}

interface ProgramOptions extends Limits {
  cwd?: string;
  env?: Record<string, string>;
  /** An exit code that is an answer too, which is then what the program wrote to stderr. */
  answerCode?: number;
  outputKept?: number;
  failure: { code: ErrorCode; advice: string };
}

export const DEFAULT_TIMEOUT_MS = 30_000;
const OUTPUT_KEPT = 2000;
const DRAIN_MS = 1000;
const WINDOWS = process.platform === "win32";

/** Runs a program to its end and returns the tail of its output. However it ends, its children end with it. */
export async function runProgram(path: string, args: string[], options: ProgramOptions): Promise<string> {
  const { signal, timeoutMs = DEFAULT_TIMEOUT_MS, cwd, env, failure, answerCode, outputKept = OUTPUT_KEPT } = options;
  const what = [path, ...args.slice(0, 2)].join(" ");
  if (signal?.aborted) throw abortError(what, signal);
  const fail = (problem: string, stderr = ""): CodexError => {
    const tail = stripVTControlCharacters(stderr).trim();
    return new CodexError(failure.code, `${what} ${problem}. ${failure.advice}${tail && ` Its last output:\n${tail}`}`);
  };

  let child: ChildProcess;
  try {
    // The program leads a process group of its own, so that it can be ended together with what it starts.
    child = spawn(path, args, {
      cwd,
      env: { ...process.env, ...env },
      stdio: ["ignore", "pipe", "pipe"],
      detached: !WINDOWS,
      windowsHide: true,
    });
  } catch (error) {
    throw fail(`could not start: ${messageOf(error)}`);
  }
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name]?.setEncoding("utf8").on("data", (text: string) => {
      output[name] = (output[name] + text).slice(-outputKept);
    });
  }

  const ended = deferred<string | undefined>();
  const closed = new Promise((resolve) => child.once("close", resolve));
  child.on("error", (error) => ended.resolve(`could not start: ${error.message}`));
  child.once("exit", (code, name) => ended.resolve(code === 0 ? undefined : `ended with ${name ?? `code ${code}`}`));
  const cancels = [
    after(timeoutMs, () => ended.resolve(`did not finish within ${timeoutMs / 1000} s`)),
    onAbort(signal, () => ended.resolve("was aborted")),
  ];
  const problem = await ended.promise;
  for (const cancel of cancels) cancel();
  killWithChildren(child);
  // A process that left the group may hold the pipes open for good.
  await settlesWithin(DRAIN_MS, closed);
  child.stdout?.destroy();
  child.stderr?.destroy();

  if (signal?.aborted) throw abortError(what, signal);
  if (child.exitCode === answerCode) return output.stderr;
  if (problem) throw fail(problem, output.stderr);
  return output.stdout;
}

function killWithChildren(child: ChildProcess): void {
  if (child.pid === undefined) return;
  try {
    if (!WINDOWS) process.kill(-child.pid, "SIGKILL");
    else if (child.exitCode === null) spawn.sync("taskkill", ["/pid", String(child.pid), "/t", "/f"]);
  } catch {
    // The group is empty already, or Deno lacks the permission to signal one.
    if (child.exitCode === null && child.signalCode === null) child.kill("SIGKILL");
  }
}
