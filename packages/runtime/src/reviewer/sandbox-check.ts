import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { temporaryFolder } from "@codex-harness/internal";
import { type CodexError, sandboxPolicy } from "@codex-harness/protocol";
import type { Codex } from "../client/codex.js";
import { quoteForPowerShell } from "../relay/powershell.js";
import { sandboxBroken } from "../sandbox/broken.js";

/** Prints "ran", then tries to write the file. */
function probeCommand(target: string): string[] {
  if (process.platform !== "win32") return ["/bin/sh", "-c", 'echo ran; echo x > "$0"', target];
  return [
    // A bare name could be a program in the checkout.
    join(process.env.SystemRoot ?? "C:\\Windows", "System32", "WindowsPowerShell", "v1.0", "powershell.exe"),
    "-NoProfile",
    "-NonInteractive",
    "-Command",
    `echo ran; Set-Content -LiteralPath ${quoteForPowerShell(target)} -Value x`,
  ];
}

/** Proves that a sandboxed command runs and cannot write. Codex itself completes turns in which none could run. */
export async function checkSandbox(codex: Codex, cwd: string, signal?: AbortSignal): Promise<void> {
  const folder = await temporaryFolder("codex-harness-probe-");
  const target = join(folder, "written");
  try {
    const command = probeCommand(target);
    const params = { command, cwd, sandboxPolicy: sandboxPolicy("read-only"), timeoutMs: 30_000 };
    const { stdout, stderr } = await codex.request("command/exec", params, { signal }).catch((error: CodexError) => {
      throw error.code === "rpc_error" ? sandboxBroken(error.message) : error;
    });
    if (!stdout.includes("ran")) throw sandboxBroken(stderr || "a command gave no output.");
    if (existsSync(target)) throw sandboxBroken("a read-only command could write.");
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
