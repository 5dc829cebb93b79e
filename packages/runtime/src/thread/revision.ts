import { CodexError, type ReviewTarget } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";

/** Codex hands a revision that does not exist to the model, whose review of nothing would pass as clean. */
export async function requireRevision(connection: Connection, cwd: string, target: ReviewTarget): Promise<void> {
  if (target.type !== "baseBranch" && target.type !== "commit") return;
  const revision = target.type === "commit" ? target.sha : target.branch;
  const command = ["git", "rev-parse", "--verify", "--quiet", `${revision}^{commit}`];
  const found = await connection
    .request("command/exec", { command, cwd, sandboxPolicy: { type: "readOnly" } })
    .catch(() => undefined);
  // Any other failure, of git or of the sandbox, is the review's own to report.
  if (found?.exitCode === 1 && !found.stderr)
    throw new CodexError(
      "invalid_option",
      `The repository has no revision ${JSON.stringify(revision)}. Fetch it, or name another.`,
    );
}
