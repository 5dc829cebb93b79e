// Codex reads skills and AGENTS.md for the prompt itself, outside the sandbox.
import { join } from "node:path";
import { holds, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";
import { realPath } from "../sandbox/resolve.js";
import { ancestry, entryAt } from "./files.js";
import type { View } from "./view.js";

/** The skills that Codex finds from this folder. Without `forceReload` it may answer from the cache that its turns use. */
export async function listSkills(
  connection: Pick<Connection, "request">,
  cwd: string,
  { signal, forceReload = true }: { signal?: AbortSignal; forceReload?: boolean } = {},
): Promise<{ path: string; scope: string }[]> {
  const { data } = await connection
    .request("skills/list", { cwds: [cwd], forceReload }, { signal })
    .catch((cause: CodexError) => {
      if (cause.code !== "rpc_error" && cause.code !== "invalid_reply") throw cause;
      throw new CodexError("containment_failed", `The skills could not be listed. ${messageOf(cause)}`, { cause });
    });
  return data.flatMap((entry) => entry.skills);
}

/** Whether a file of the project's instructions is a link to something that commands cannot read. */
export function docsLeadOut(view: View, { cwd, top }: { cwd: string; top: string }, otherNames: string[]): boolean {
  const names = ["AGENTS.md", "AGENTS.override.md", ...otherNames];
  return ancestry(cwd)
    .filter((folder) => holds(top, folder))
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .some((path) => entryAt(path) && !view.shows(realPath(path)));
}
