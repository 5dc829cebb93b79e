import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { type ResolveOptions, resolveCodex } from "./resolve.js";
import { hostFolder } from "./server-folder.js";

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
