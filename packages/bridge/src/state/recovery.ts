import { CodexError } from "@codex-harness/protocol";
import { type ChatOutcome, notBegun } from "../api/outcome.js";
import type { EntryBody } from "../api/transcript.js";
import { fingerprint } from "./fingerprint.js";
import { isDurable, isMessage, type Running, type Work } from "./work.js";

/** The part of the work that outlives its process. A job that Codex has not been asked for counts as waiting. */
export function durablePart(work: Work): Work {
  const durable = <One extends { durable: boolean }>(all: One[]): One[] => all.filter((one) => one.durable);
  const { running } = work;
  const part = { ...work, inbox: durable(work.inbox), outbox: durable(work.outbox), running: undefined, decisions: [] };
  if (!running || !isDurable(running)) return part;
  const batches = running.batches.map((batch) => ({ ...batch, messages: durable(batch.messages) }));
  const { job } = running;
  if (running.threadId === undefined) {
    const unsent = isMessage(job) ? batches.flatMap(({ messages }) => messages) : [job];
    return { ...part, inbox: [...unsent, ...part.inbox] };
  }
  // The running job is stored without its input, which its batch holds already.
  return {
    ...part,
    decisions: work.decisions,
    running: { ...running, job: isMessage(job) ? { ...job, input: [] } : job, batches, sharers: [] },
  };
}

/** The outcome of a turn that an earlier owner began and did not see end. */
export function cutShort({ threadId = "", turnId }: Running): ChatOutcome {
  const message = "The host ended during the turn. The work may be partly done, and is not run again.";
  return { status: "lost", ...notBegun(), threadId, turnId, error: new CodexError("turn_unconfirmed", message) };
}

export const canAttach = (running: Running | undefined): boolean =>
  running?.takeover === "attach" && running.turnId !== undefined && !running.stopping;

/** Names an entry that comes from a turn's items, and so would come again after an attach. */
export function replayKey(entry: EntryBody): string[] {
  if (entry.type === "assistant") return [fingerprint([entry.type, entry.text, entry.media])];
  return entry.type === "reasoning" || entry.type === "plan" ? [fingerprint([entry.type, entry.text])] : [];
}
