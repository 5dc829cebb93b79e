import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf, userFolder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";

/** Apart from the user's own, so that a bot gets neither their threads nor their MCP servers and rules. */
export function ownHome(): string {
  const home = join(userFolder("data", "give codex.codexHome"), "bridge-home");
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
  } catch (cause) {
    const message = `The bridge's Codex home could not be made (${messageOf(cause)}). Set HOME to a writable folder, or give codex.codexHome.`;
    throw new CodexError("folder_not_found", message, { cause, details: { path: home } });
  }
  return home;
}
