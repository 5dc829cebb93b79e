import { mkdirSync } from "node:fs";
import { join } from "node:path";
import envPaths from "env-paths";

/** Apart from the user's own, so that a bot gets neither their threads nor their MCP servers and rules. */
export function ownHome(): string {
  const home = join(envPaths("codex-harness", { suffix: "" }).data, "bridge-home");
  mkdirSync(home, { recursive: true, mode: 0o700 });
  return home;
}
