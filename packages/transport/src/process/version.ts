import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { CodexError, MINIMUM_VERSION, PINNED_VERSION } from "@codex-harness/protocol";
import { messageOf } from "../log.js";
import { type ResolveOptions, resolveCodex } from "./resolve.js";
import { hostFolder } from "./server-folder.js";

/** A version that cannot be compared is given the benefit of the doubt. */
export async function isSupported(version: string): Promise<boolean> {
  // The usual case, which then need not load the library.
  if (version === PINNED_VERSION) return true;
  const { compare, validate } = await import("compare-versions");
  return !validate(version) || compare(version, MINIMUM_VERSION, ">=");
}

/** The version that the binary reports, for when there is no handshake to read it from. */
export async function probeVersion(options: ResolveOptions): Promise<string> {
  const path = await resolveCodex(options);
  const env = { ...process.env, ...options.env };
  // A wrapper, such as npm's launcher, may not start in a folder that has been removed.
  const cwd = hostFolder() ?? dirname(path);
  try {
    const { stdout } = await promisify(execFile)(path, ["--version"], {
      env,
      cwd,
      timeout: 10_000,
      killSignal: "SIGKILL",
    });
    const version = /^codex\S* (\d\S*)\s*$/m.exec(stdout)?.[1];
    if (!version) throw new Error(`it printed ${JSON.stringify(stdout.slice(0, 100))}`);
    return version;
  } catch (cause) {
    throw new CodexError("version_unsupported", `${path} --version failed: ${messageOf(cause)}`, { cause });
  }
}
