import type { SandboxMode, SandboxPolicy } from "../generated/types.js";
import { CodexError } from "./error.js";

/** What commands, patches and images may read. These hold through a resume and a fork, until others are given. */
export interface ReadLimits {
  /** Paths that are hidden. */
  denyRead?: string[];
  /** Further paths that can be read. With `isolate: false`, it leaves only these, the workspace and the system. */
  readableRoots?: string[];
}

/** What commands may touch. A relative path starts from the working folder. */
export type Sandbox =
  | SandboxMode
  | ({ mode: "read-only"; network?: boolean } & ReadLimits)
  | ({
      mode: "workspace-write";
      network?: boolean;
      /** Paths that are writable besides the working folder. */
      writableRoots?: string[];
      /** Whether the shared temporary folders are writable, and so readable. Default: only if all else is readable. */
      writableTemp?: boolean;
    } & ReadLimits);

const MODES: readonly string[] = ["read-only", "workspace-write", "danger-full-access"] satisfies SandboxMode[];

/** The string that `thread/start`, `thread/resume` and `thread/fork` take. */
export function sandboxMode(sandbox: Sandbox): SandboxMode {
  const mode = typeof sandbox === "string" ? sandbox : sandbox?.mode;
  if (MODES.includes(mode)) return mode;
  throw new CodexError("invalid_option", `sandbox is ${JSON.stringify(mode)}. Use one of ${MODES.join(", ")}.`);
}

/** The object that `turn/start` takes. */
export function sandboxPolicy(sandbox: Sandbox): SandboxPolicy {
  const mode = sandboxMode(sandbox);
  if (mode === "danger-full-access") return { type: "dangerFullAccess" };
  const detail: { network?: boolean; writableRoots?: string[]; writableTemp?: boolean } =
    typeof sandbox === "string" ? {} : sandbox;
  const { network: networkAccess = false, writableRoots = [], writableTemp = true } = detail;
  if (mode === "read-only") return { type: "readOnly", networkAccess };
  const closed = !writableTemp;
  return { type: "workspaceWrite", networkAccess, writableRoots, excludeSlashTmp: closed, excludeTmpdirEnvVar: closed };
}
