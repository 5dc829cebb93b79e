import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type ModelRequest, scriptedHome, shell, writeThreads } from "@codex-harness/testing";
import { resolveCodex } from "@codex-harness/transport";
import { join as shellCommand } from "shlex";
import type { Target } from "./clients/client.js";
import { ANSWER, COMMAND_PROMPT } from "./script.js";

export type OpenTarget = Target & AsyncDisposable;

const respond = ({ prompt, toolOutput }: ModelRequest) =>
  prompt === COMMAND_PROMPT && !toolOutput ? shell("true") : ANSWER;

/** The real binary, in a new home with a scripted model. */
export async function real(): Promise<OpenTarget> {
  const { codexHome, cwd, close } = await scriptedHome(respond, { record: false });
  return { codexPath: await resolveCodex(), codexHome, cwd, [Symbol.asyncDispose]: close };
}

/** The real binary, in a home that has this many threads. */
export async function withThreads(count: number): Promise<OpenTarget> {
  const target = await real();
  await writeThreads(
    target.codexHome,
    Array.from({ length: count }, (_, at) => ({ prompt: `Thread ${at}`, at: 1.7e12 + at * 600_000 })),
  );
  return target;
}

export async function standIn(): Promise<OpenTarget> {
  const target = await real();
  const codexPath = join(target.cwd, "stand-in");
  const command = shellCommand([process.execPath, fileURLToPath(new URL("stand-in.js", import.meta.url))]);
  await writeFile(codexPath, `#!/bin/sh\nexec ${command}\n`, { mode: 0o700 });
  return { ...target, codexPath };
}
