import { settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { isOurs } from "../turn/client-id.js";
import type { Lane } from "./lane.js";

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
  // The turn may have ended before we listened.
  if (!turn) return void lane.markIdle();
  const first = turn.items.find((item) => item.type === "userMessage");
  if (!isOurs(first?.clientId)) return undefined;

  const ended = lane.busy?.promise;
  if (ended) void lane.interrupt(turn.id);
  if (ended && !(await settlesWithin(interruptGraceMs, ended))) {
    const message = "The thread still runs a turn from a lost connection, and Codex did not confirm stopping it.";
    throw new CodexError("turn_unconfirmed", message, { retryable: true });
  }
  await lane.stopBeforeLoading();
  return turn.id;
}
