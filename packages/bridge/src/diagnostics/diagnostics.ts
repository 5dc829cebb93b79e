import { realpath } from "node:fs/promises";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { asCodexError, descendantsOf } from "@codex-harness/runtime/internal";
import { supervisionPool } from "../branches/branches.js";
import type { Scope } from "../conversation/scope.js";
import { replaceFile } from "../store/replace-file.js";

export interface DiagnosticsOptions {
  /** The host's name for where the conversation takes place. The reply shows it. */
  channel?: string;
  /** Whether to ask for approval and send Codex's logs to OpenAI. Default: true. */
  upload?: boolean;
  /** Writes a local bundle to this file. */
  exportTo?: string;
  signal?: AbortSignal;
}

export interface Diagnostics {
  status: "uploaded" | "exported" | "declined" | "failed";
  /** The reply for the user. */
  text: string;
  /** The threads whose logs were sent or exported. */
  threadIds: string[];
  error?: CodexError;
}

const BUNDLED_ENTRIES = 200;

/** Never rejects: a failure is the result. */
export async function diagnose(scope: Scope, note: string, options: DiagnosticsOptions): Promise<Diagnostics> {
  const { upload = true, exportTo, signal } = options;
  const done: string[] = [];
  const lines: string[] = [];
  const reply = (): string => [...lines, ...listing(scope.id, options.channel, done)].join("\n");
  try {
    if (!upload && exportTo === undefined) throw new CodexError("invalid_option", "Without an upload, give exportTo.");
    const { thread, branch, earlierThreads = [] } = await scope.binding.read();
    const roots = [...(thread ? [thread.id] : []), ...earlierThreads];
    if (roots.length === 0)
      throw new CodexError("thread_not_found", "The conversation has had no turn, so it has no logs.");
    if (upload && !(await approved(scope, note, signal)))
      return { status: "declined", text: "Nothing was sent.", threadIds: [] };

    // Without the conversation's key, since the turn that needs diagnosing may be stuck.
    const lease = await (branch ? supervisionPool(scope.shared) : scope.shared.pool).lease(undefined, { signal });
    try {
      const threadIds = await withSubThreads(scope, lease.codex, roots, signal);
      if (exportTo !== undefined) {
        await writeBundle(scope, exportTo, { note, codexVersion: lease.codex.version, threadIds });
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

async function approved({ id: conversationId, shared }: Scope, note: string, signal?: AbortSignal): Promise<boolean> {
  // No id is shown before the answer is yes.
  const request = { kind: "diagnostics", conversationId, threadId: "", itemId: "", note } as const;
  const decision = await shared.approvals.ask(request, signal);
  return decision === "allow-once" || decision === "allow-always";
}

async function withSubThreads(scope: Scope, codex: Codex, roots: string[], signal?: AbortSignal): Promise<string[]> {
  const found = new Set<string>();
  for (const root of roots) {
    found.add(root);
    // A thread that is gone still has logs, and they may be just what is needed.
    const below = await descendantsOf(codex, root, signal).catch(
      (error) => void scope.shared.log.failure("Listing sub-threads", error),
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
  scope: Scope,
  path: string,
  about: { note: string; codexVersion?: string; threadIds: string[] },
): Promise<void> {
  const { trajectory, log } = scope.shared;
  const { entries } = await scope.mirror.page({ limit: BUNDLED_ENTRIES });
  const header = {
    format: 1,
    conversationId: scope.id,
    ...about,
    settings: (await scope.binding.read()).settings,
    transcript: entries,
  };
  const line = JSON.stringify(header, (_, value) => (typeof value === "string" ? log.redact(value) : value));
  // A link stays a link, and the file that it names is replaced.
  const file = await realpath(path).catch(() => path);
  await replaceFile(file, `${line}\n${trajectory?.export(about.threadIds) ?? ""}`).catch((cause) => {
    throw new CodexError("invalid_option", `Cannot write the bundle to ${path}: ${messageOf(cause)}`, { cause });
  });
}
