import type { Shape } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { SandboxDetail } from "../sandbox/resolve.js";

export interface ConfinementOptions {
  /**
   * Commands read the workspace, the system and the toolchains on PATH, and nothing else of the host's.
   * Default: true, unless the sandbox is "danger-full-access".
   */
  isolate?: boolean;
  /** Variables that isolated commands see, besides the likes of PATH and HOME. */
  passEnv?: string[];
}

export const CONFINEMENT_OPTIONS: Shape<ConfinementOptions> = { isolate: "boolean", passEnv: "array" };

/** The key, among a thread's options, that marks it as a conversation's. */
export const TENANT: unique symbol = Symbol("tenant");

/** A conversation works for strangers, so it sees less than a thread of the host's own. */
export interface Tenant {
  /** Names its temporary folder, so that the prompt is the same after a restart. */
  name: string;
  /** Further paths to hide. */
  hidden: string[];
  /** Folders of its own, which it can read even inside a hidden one. */
  readable: string[];
}

export interface WithTenant {
  [TENANT]?: Tenant;
}

export function isIsolated({ isolate, passEnv }: ConfinementOptions, { mode }: Pick<SandboxDetail, "mode">): boolean {
  if (passEnv?.some((name) => typeof name !== "string" || !/^[^=\0]+$/.test(name)))
    throw new CodexError("invalid_option", "passEnv must be a list of names. Give values in env.");
  if (mode !== "danger-full-access") return isolate ?? true;
  if (!isolate) return false;
  throw new CodexError(
    "invalid_option",
    "isolate needs a sandbox, and danger-full-access has none. Use workspace-write.",
  );
}
