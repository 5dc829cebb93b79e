import { randomUUID } from "node:crypto";
import { realpath, rename, rm, writeFile } from "node:fs/promises";
import { checkOptions, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex, Lease } from "@codex-harness/runtime";
import { asCodexError, descendantsOf } from "@codex-harness/runtime/internal";
import type { Diagnostics, DiagnosticsOptions } from "../api/diagnostics.js";
import { type RecordSource, transcriptPage } from "../ledger/transcript.js";
import type { Approvals } from "../people/approvals.js";
import type { Asker } from "../people/decisions.js";
import type { State } from "../state/state.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { Trajectory } from "../telemetry/trajectory.js";

export interface Subject extends RecordSource {
  calls: HostCalls;
  state(): Promise<State>;
  approvals: Approvals;
  trajectory: Trajectory | undefined;
  /** A server of the conversation's home. It must not wait for the conversation, whose turn may be stuck. */
  lease(bound: State, signal: AbortSignal | undefined): Promise<Lease>;
}

const BUNDLED_ENTRIES = 200;
const MAX_THREADS = 11;

/** Never rejects: a failure is the result. */
export async function diagnose(subject: Subject, note: string, options: DiagnosticsOptions): Promise<Diagnostics> {
  const { upload = true, exportTo, signal } = options;
  const done: string[] = [];
  const lines: string[] = [];
  const reply = (): string => [...lines, ...listing(subject.calls.conversationId, options.channel, done)].join("\n");
  try {
    checkOptions(
      options,
      { channel: "string", upload: "boolean", exportTo: "string", signal: "signal" },
      "diagnostics",
    );
    if (!upload && exportTo === undefined) throw new CodexError("invalid_option", "Without an upload, give exportTo.");
    const bound = await subject.state();
    // A thread's id begins with the time of its start.
    const had = await subject.records({ kind: "thread", limit: MAX_THREADS, descending: true });
    const roots = [...new Set([...(bound.thread ? [bound.thread.id] : []), ...had.map(({ name }) => name)])];
    if (roots.length === 0)
      throw new CodexError("thread_not_found", "The conversation has had no turn, so it has no logs.");
    if (upload && !(await approved(subject, note, signal)))
      return { status: "declined", text: "Nothing was sent.", threadIds: [] };

    const lease = await subject.lease(bound, signal);
    try {
      const threadIds = await withSubThreads(subject, lease.codex, roots, signal);
      if (exportTo !== undefined) {
        await writeBundle(subject, exportTo, { note, codexVersion: lease.codex.version, threadIds });
        lines.push(`Wrote a local bundle to ${exportTo}.`);
      }
      for (const threadId of threadIds) {
        const params = { classification: "bug", reason: note, threadId, includeLogs: true };
        if (upload) await lease.codex.request("feedback/upload", params, { signal });
        done.push(threadId);
      }
    } finally {
      lease.release();
    }
    if (upload) lines.unshift("Sent Codex's logs to OpenAI.");
    return { status: upload ? "uploaded" : "exported", text: reply(), threadIds: done };
  } catch (thrown) {
    const error = asCodexError(thrown);
    lines.unshift(done.length > 0 ? `${error.message} The logs below were sent before that.` : error.message);
    return { status: "failed", text: reply(), threadIds: done, error };
  }
}

async function approved({ calls, approvals }: Subject, note: string, signal?: AbortSignal): Promise<boolean> {
  // No id is shown before the answer is yes.
  const request = { kind: "diagnostics", threadId: "", itemId: "", note } as const;
  // This approval belongs to no turn, so there is nothing to store.
  const asker: Asker = {
    sender: undefined,
    isSuspended: false,
    openDecision: async (decision) => ({ ...decision, close: async () => {} }),
  };
  const decision = await approvals.ask(calls, asker, request, signal);
  return decision === "allow-once" || decision === "allow-always";
}

async function withSubThreads(
  subject: Subject,
  codex: Codex,
  roots: string[],
  signal?: AbortSignal,
): Promise<string[]> {
  const found = new Set<string>();
  for (const root of roots) {
    found.add(root);
    // A thread that is gone still has logs, and they may be just what is needed.
    const below = await descendantsOf(codex, root, signal).catch(
      (error) => void subject.calls.log.failure("Listing sub-threads", error),
    );
    for (const { id } of below ?? []) found.add(id);
  }
  return [...found];
}

function listing(conversationId: string, channel: string | undefined, threadIds: string[]): string[] {
  if (threadIds.length === 0) return [];
  const threads = threadIds.map((id) => `Thread ${id}: codex resume ${id}`);
  return [`Channel: ${channel ?? "not given"}`, `Conversation: ${conversationId}`, ...threads];
}

async function writeBundle(
  subject: Subject,
  path: string,
  about: { note: string; codexVersion?: string; threadIds: string[] },
): Promise<void> {
  const [{ trajectory }, { log }] = [subject, subject.calls];
  const { entries } = await transcriptPage(subject, { limit: BUNDLED_ENTRIES });
  const header = {
    format: 1,
    conversationId: subject.calls.conversationId,
    ...about,
    settings: (await subject.state()).settings,
    transcript: entries,
  };
  const line = JSON.stringify(header, (_, value) => (typeof value === "string" ? log.redact(value) : value));
  // A link stays a link, and the file that it names is replaced.
  const file = await realpath(path).catch(() => path);
  const part = `${file}.${randomUUID()}.part`;
  try {
    await writeFile(part, `${line}\n${trajectory?.export(about.threadIds) ?? ""}`, { mode: 0o600, flag: "wx" });
    await rename(part, file);
  } catch (cause) {
    await rm(part, { force: true }).catch(() => {});
    throw new CodexError("invalid_option", `Cannot write the bundle to ${path}: ${messageOf(cause)}`, { cause });
  }
}
