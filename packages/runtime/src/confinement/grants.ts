import { resolve } from "node:path";
import type { AdditionalPermissionProfile, FileSystemPath } from "@codex-harness/protocol";
import type { ApprovalRequest } from "../decisions/approvals.js";
import { realPath } from "../sandbox/resolve.js";
import type { Plan } from "./confinement.js";

/** How Codex words the reason when one of the home's rules says to ask. */
const BY_RULE = /^`.*` requires approval(:| by policy)/s;

/** Whether allowing a request would have no effect, or would lay open what is hidden. Nobody is asked about those. */
export function cannotBeGranted({ isSealed, view }: Plan, request: ApprovalRequest): boolean {
  if (!isSealed || !view) return false;
  const exposes = (permissions: AdditionalPermissionProfile, cwd = "/"): boolean => {
    const { read, write, entries } = permissions.fileSystem ?? {};
    const listed = (entries ?? []).filter(({ access }) => access !== "deny").map(({ path }) => widest(path, cwd));
    return [...(read ?? []), ...(write ?? []), ...listed].some((path) => view.exposes(realPath(resolve(cwd, path))));
  };
  switch (request.kind) {
    case "command":
      if (request.permissions) return exposes(request.permissions, request.cwd);
      // Any other reason is the model's for leaving the sandbox, or Codex's for trying again outside it.
      return !request.network && request.reason !== undefined && !BY_RULE.test(request.reason);
    case "permissions":
      return exposes(request.permissions, request.cwd);
    case "fileChange":
      return request.changes
        .flatMap(({ path, kind }) => [path, ...(kind.type === "update" && kind.move_path ? [kind.move_path] : [])])
        .some((path) => view.hides(realPath(path)));
    default:
      return false;
  }
}

/** A folder that holds all that the entry can mean. */
function widest(entry: FileSystemPath, cwd: string): string {
  if (entry.type === "path") return entry.path;
  if (entry.type !== "special") return "/";
  return entry.value.kind === "project_roots" ? resolve(cwd, entry.value.subpath ?? ".") : "/";
}
