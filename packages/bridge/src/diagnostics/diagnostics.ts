import { realpath } from "node:fs/promises";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex, Lease } from "@codex-harness/runtime";
import { asCodexError, descendantsOf } from "@codex-harness/runtime/internal";
import type { Diagnostics, DiagnosticsOptions } from "../api/diagnostics.js";
import type { Approvals } from "../decisions/approvals.js";
import type { Asker } from "../decisions/decisions.js";
import type { Claim } from "../ledger/claim.js";
import { replaceFile } from "../ledger/store/replace-file.js";
import type { Binding } from "../state/binding.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { Trajectory } from "../telemetry/trajectory.js";

export interface DiagnosticsParts {
  calls: HostCalls;
  claim: Pick<Claim, "binding" | "transcript" | "transcribed">;
  approvals: Approvals;
  trajectory: Trajectory | undefined;
  /** A server of the conversation's home. It must not wait for the conversation, whose turn may be stuck. */
  lease(bound: Binding, signal: AbortSignal | undefined): Promise<Lease>;
}

const BUNDLED_ENTRIES = 200;

/** Never rejects: a failure is the result. */
export async function diagnose(
  parts: DiagnosticsParts,
  note: string,
  options: DiagnosticsOptions,
): Promise<Diagnostics> {
  const { upload = true, exportTo, signal } = options;
  const done: string[] = [];
  const lines: string[] = [];
  const reply = (): string => [...lines, ...listing(parts.calls.conversationId, options.channel, done)].join("\n");
  try {
    if (!upload && exportTo === undefined) throw new CodexError("invalid_option", "Without an upload, give exportTo.");
    const bound = await parts.claim.binding.read();
    const { thread, earlierThreads = [] } = bound;
    const roots = [...(thread ? [thread.id] : []), ...earlierThreads];
    if (roots.length === 0)
      throw new CodexError("thread_not_found", "The conversation has had no turn, so it has no logs.");
    if (upload && !(await approved(parts, note, signal)))
      return { status: "declined", text: "Nothing was sent.", threadIds: [] };

    const lease = await parts.lease(bound, signal);
    try {
      const threadIds = await withSubThreads(parts, lease.codex, roots, signal);
      if (exportTo !== undefined) {
        await writeBundle(parts, exportTo, { note, codexVersion: lease.codex.version, threadIds });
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

async function approved({ calls, approvals }: DiagnosticsParts, note: string, signal?: AbortSignal): Promise<boolean> {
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
  parts: DiagnosticsParts,
  codex: Codex,
  roots: string[],
  signal?: AbortSignal,
): Promise<string[]> {
  const found = new Set<string>();
  for (const root of roots) {
    found.add(root);
    // A thread that is gone still has logs, and they may be just what is needed.
    const below = await descendantsOf(codex, root, signal).catch(
      (error) => void parts.calls.log.failure("Listing sub-threads", error),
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
  parts: DiagnosticsParts,
  path: string,
  about: { note: string; codexVersion?: string; threadIds: string[] },
): Promise<void> {
  const [{ trajectory }, { log }] = [parts, parts.calls];
  await parts.claim.transcribed();
  const { entries } = await parts.claim.transcript.page({ limit: BUNDLED_ENTRIES });
  const header = {
    format: 1,
    conversationId: parts.calls.conversationId,
    ...about,
    settings: (await parts.claim.binding.read()).settings,
    transcript: entries,
  };
  const line = JSON.stringify(header, (_, value) => (typeof value === "string" ? log.redact(value) : value));
  // A link stays a link, and the file that it names is replaced.
  const file = await realpath(path).catch(() => path);
  await replaceFile(file, `${line}\n${trajectory?.export(about.threadIds) ?? ""}`).catch((cause) => {
    throw new CodexError("invalid_option", `Cannot write the bundle to ${path}: ${messageOf(cause)}`, { cause });
  });
}
