import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { holds, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { type ServerOptions, startServer } from "@codex-harness/transport";
import type { Codex } from "../client/codex.js";
import { type ProfileParams, profileFor } from "../sandbox/profile.js";
import { realPath, type SandboxDetail } from "../sandbox/resolve.js";
import { mergeConfig } from "../thread/config.js";

/** Prints the position of each argument that has something to read, and never its content. */
const PROBE = `n=0
for path; do
  if [ -d "$path" ]; then [ -n "$(ls -A "$path")" ]; else IFS= read -r line <"$path" || [ -n "$line" ]; fi && echo "read $n"
  line=; n=$((n + 1))
done 2>/dev/null
echo ran`;

/**
 * Tries to read what the sandbox hides, under the profile that a thread with this sandbox gets. Resolves to the paths
 * that could be read. `server` is what `codex` was started with.
 */
export async function findReadable(
  codex: Codex,
  sandbox: SandboxDetail,
  { cwd, server }: { cwd: string; server: ServerOptions },
): Promise<string[]> {
  const { denyRead = [], readableRoots, writableRoots = [], writableTemp } = sandbox;
  const profile = await profileFor({ connection: codex, local: true }, sandbox, cwd);
  if (!profile) return [];
  if (!readableRoots) return probe(denyRead.filter(existsSync), profile, cwd, server);

  const roots = [cwd, ...readableRoots, ...writableRoots].map(realPath);
  const folder = realPath(await mkdtemp(join(tmpdir(), "codex-harness-probe-")));
  try {
    const outside = join(folder, "outside-the-roots");
    await writeFile(outside, "x\n");
    const isInSight = writableTemp || roots.some((root) => holds(root, outside));
    // A hidden folder still shows the way to a root inside it.
    const denied = denyRead.filter((path) => existsSync(path) && !roots.some((root) => holds(path, root)));
    return await probe(isInSight ? denied : [...denied, outside], profile, cwd, server);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** `command/exec` knows only the profiles that its server was started with, so the probe needs a server of its own. */
async function probe(paths: string[], profile: ProfileParams, cwd: string, server: ServerOptions): Promise<string[]> {
  if (paths.length === 0) return [];
  // With no login, it cannot use up a refresh token that the reviewer's server holds too.
  const config = { ...mergeConfig(server.config, { cli_auth_credentials_store: "ephemeral" }), ...profile.config };
  try {
    const { connection } = await startServer({ ...server, config });
    const command = ["/bin/sh", "-c", PROBE, "probe", ...paths];
    const params = { command, cwd, permissionProfile: profile.permissions, timeoutMs: 30_000 };
    const { stdout, stderr } = await connection
      .request("command/exec", params, { signal: server.signal })
      .finally(() => connection.close());
    const lines = new Set(stdout.split("\n"));
    if (!lines.has("ran")) throw new Error(stderr.trim() || "A command gave no output.");
    return paths.filter((_, index) => lines.has(`read ${index}`));
  } catch (cause) {
    const message = `Codex ran no command with the reviewer's limits on reads. ${messageOf(cause)}`;
    throw server.signal?.aborted ? cause : new CodexError("containment_failed", message, { cause });
  }
}
