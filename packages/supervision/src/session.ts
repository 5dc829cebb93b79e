import type { Thread } from "@codex-harness/protocol";
import { isArchived } from "@codex-harness/runtime/internal";

/** `unknown` means that this server has not loaded the thread. Another process may be running it. */
export type Activity = "active" | "idle" | "error" | "unknown";

export type Action = { allowed: true } | { allowed: false; reason: string };

/** One thread, as a catalog shows it. */
export interface Session {
  id: string;
  /** The name of the remote that has it. Absent for a local thread. */
  remote?: string;
  /** One line of at most 120 characters, with no control characters. It is somebody else's text. */
  title: string;
  /** Absent for a remote thread. */
  cwd?: string;
  activity: Activity;
  /** Such as "cli", "vscode", "exec" or "subAgent". */
  source: string;
  modelProvider: string;
  /** As from `Date.now()`. */
  createdAt: number;
  updatedAt: number;
  /** The thread that spawned it. */
  parentId?: string;
  actions: { continue: Action; archive: Action };
}

const MAX_TITLE_CHARACTERS = 120;
const ACTIVITIES: Record<string, Activity> = { active: "active", idle: "idle", systemError: "error" };

export const activityOf = ({ status }: Thread): Activity => ACTIVITIES[status?.type] ?? "unknown";

/** Why a thread may be neither continued nor archived. */
export function obstacle(thread: Thread): string | undefined {
  if (isArchived(thread)) return "It is archived.";
  if (thread.ephemeral) return "It is not saved.";
  if (activityOf(thread) === "active") return "A turn is running.";
  return activityOf(thread) === "error" ? "Its last turn failed, and a client still has it open." : undefined;
}

export function toSession(thread: Thread, remote?: string): Session {
  const { id, name, preview, source, modelProvider, createdAt, updatedAt, parentThreadId } = thread;
  const reason = remote === undefined ? obstacle(thread) : "A remote catalog is read-only.";
  const action = (): Action => (reason ? { allowed: false, reason } : { allowed: true });
  return {
    id,
    remote,
    title: oneLine(name || (remote === undefined ? preview : "") || "") || "Untitled",
    cwd: remote === undefined ? thread.cwd : undefined,
    activity: activityOf(thread),
    source: typeof source === "string" ? source : (Object.keys(source ?? {})[0] ?? "unknown"),
    modelProvider,
    createdAt: createdAt * 1000,
    updatedAt: updatedAt * 1000,
    parentId: parentThreadId ?? undefined,
    actions: { continue: action(), archive: action() },
  };
}

function oneLine(text: string): string {
  // A preview is the whole first message, and can be megabytes.
  const start = text.trimStart().slice(0, 1000);
  const characters = [...start.replace(/[\s\p{Cc}\u202a-\u202e\u2066-\u2069]+/gu, " ").trim()];
  return characters.length > MAX_TITLE_CHARACTERS
    ? `${characters.slice(0, MAX_TITLE_CHARACTERS - 1).join("")}…`
    : characters.join("");
}
