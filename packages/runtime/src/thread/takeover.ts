import { CodexError } from "@codex-harness/protocol";
import { settlesWithin } from "@codex-harness/transport/internal";
import type { Lane } from "./lane.js";

const MARK = "codex-harness-";

/** An id for a user message. It marks the turn as one that a host like this one began. It need not be secret. */
export const newClientId = (): string => `${MARK}${Date.now().toString(36)}${Math.random().toString(36).slice(1)}`;

/**
 * Deals with a turn that runs on a thread that was just resumed. One that a host like this one began has
 * lost its connection: its outcome was `lost`, and Codex now repeats its requests, so it is stopped before
 * any tool can run twice. Anybody else's turn is left alone. Resolves to the id of the turn that it stopped.
 */
export async function takeOver(lane: Lane): Promise<string | undefined> {
  const { connection, interruptGraceMs } = lane.link;
  lane.markBusy();
  const { data } = await connection.request("thread/turns/list", { threadId: lane.threadId, limit: 1 });
  const turn = data.find(({ status }) => status === "inProgress");
  // It may have ended before we listened.
  if (!turn) return void lane.markIdle();
  const first = turn.items.find((item) => item.type === "userMessage");
  if (!first?.clientId?.startsWith(MARK)) return undefined;

  const ended = lane.busy?.promise;
  if (ended) void lane.interrupt(turn.id);
  if (ended && !(await settlesWithin(interruptGraceMs, ended))) {
    const message = "The thread still runs a turn from a lost connection, and Codex did not confirm stopping it.";
    throw new CodexError("turn_unconfirmed", message, { retryable: true });
  }
  await lane.stopLeftovers();
  return turn.id;
}
