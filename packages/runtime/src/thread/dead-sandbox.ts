import { CodexError, type ThreadItem } from "@codex-harness/protocol";
import { sandboxFault } from "../confinement/site.js";
import { sandboxBroken } from "../sandbox/broken.js";
import { commandSince } from "../turn/history.js";
import type { Lane } from "./lane.js";

/** Codex completes a turn in which no command could start, and whose model so saw nothing. This throws for one. */
export async function requireLiveSandbox(lane: Lane, items: ThreadItem[]): Promise<void> {
  const commands = items.filter((item) => item.type === "commandExecution");
  if (commands.some(({ exitCode }) => exitCode === 0)) return;
  const diedInLauncher = commands.every(
    ({ command, aggregatedOutput }) => aggregatedOutput?.startsWith("bwrap: ") && !command.includes("bwrap"),
  );
  if (commands[0] && diedInLauncher) throw sandboxBroken(commands[0].aggregatedOutput ?? "");
  const fault = (commands.length > 0 || (await mayHaveTried(lane))) && (await sandboxFault(lane.link));
  if (!fault) return;
  if (lane.link.footing) lane.link.footing.hasFailed = true;
  const advice = "If Codex's binary or the tmp folder of its home was removed while it ran, connect again.";
  throw new CodexError("sandbox_broken", `${fault.message} ${advice}`);
}

/** Codex 0.146.0 has no item for a command that could not start. */
async function mayHaveTried({ link, rolloutPath, otherWriters }: Lane): Promise<boolean> {
  if (!link.footing) return false;
  if (!rolloutPath) return link.footing.lacksHelper;
  return commandSince(link, rolloutPath, otherWriters.readBytes).catch(() => false);
}
