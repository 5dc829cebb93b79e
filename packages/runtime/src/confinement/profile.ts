import { createHash } from "node:crypto";
import { CodexError, type ThreadStartResponse } from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";

/** The fields of a request that opens a thread under a permission profile, which is how Codex confines reads. */
export interface Profile {
  permissions: string;
  config: ConfigOverrides;
}

const PREFIX = "codex-harness-";

/** Codex takes a path with *, ? or [ for a pattern, unless it is the base of a table. */
export function entries(paths: string[], access: "read" | "write" | "deny"): Record<string, unknown> {
  return Object.fromEntries(paths.map((path) => [path, /[*?[\]]/.test(path) ? { ".": access } : access]));
}

/** Named after its content, so that Codex's reply shows whether this very profile is in force. */
export function profileOf(content: object): Profile {
  const name = PREFIX + createHash("sha256").update(JSON.stringify(content)).digest("hex").slice(0, 16);
  return { permissions: name, config: { default_permissions: name, [`permissions.${name}`]: content } };
}

/** A managed policy makes Codex fall back to a profile of its own, without a word. */
export function requireProfile(
  wanted: string | null | undefined,
  opened: Pick<ThreadStartResponse, "activePermissionProfile">,
): void {
  if (!wanted?.startsWith(PREFIX) || opened.activePermissionProfile?.id === wanted) return;
  const message =
    "Codex would not confine this thread's reads, as when a managed policy restricts permission profiles. With isolate: false and no limits on reads, commands read every file.";
  throw new CodexError("containment_failed", message, { details: { profile: opened.activePermissionProfile?.id } });
}
