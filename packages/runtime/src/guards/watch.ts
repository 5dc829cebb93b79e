import { accessSync, constants, watch } from "node:fs";
import { basename, dirname } from "node:path";
import { CodexError, type ParamsOf } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import { HOOK_LABEL } from "../relay/config.js";

const MAX_REMEMBERED = 1000;

/** Finds the hooks that Codex could not run. It then carries on as if they had agreed. */
export class GuardWatch {
  /** By call id: how many of the host's passes Codex has yet to report, and has yet to ask about. */
  readonly #passed = new Map<string, { unreported: number; unasked: number }>();

  /** Call when the host has let a call through. */
  pass(callId: string): void {
    const { unreported = 0, unasked = 0 } = this.#passed.get(callId) ?? {};
    this.#passed.delete(callId);
    const [oldest] = this.#passed.set(callId, { unreported: unreported + 1, unasked: unasked + 1 }).keys();
    if (oldest !== undefined && this.#passed.size > MAX_REMEMBERED) this.#passed.delete(oldest);
  }

  /** Uses up one pass of this call, and says whether there was one. */
  take(callId: string, use: "unreported" | "unasked"): boolean {
    const passes = this.#passed.get(callId);
    return passes !== undefined && passes[use] > 0 && passes[use]-- > 0;
  }

  /** The hook that this notification shows to have been skipped, if any. */
  skippedIn({ method, params }: Notification): { guardsCalls: boolean; error: CodexError } | undefined {
    if (method !== "hook/completed") return undefined;
    const { id, sourcePath, eventName, status, statusMessage, entries } = (params as ParamsOf<typeof method>).run ?? {};
    if (statusMessage !== HOOK_LABEL || status === "blocked") return undefined;
    const why = entries.map(({ text }) => text).join(" ");
    const callId = eventName === "preToolUse" ? id.split(`${sourcePath}:`)[1] : undefined;
    // A shell that prints at its start makes Codex complain of a hook that did ask the host.
    const ran = callId === undefined ? status !== "failed" || /JSON/.test(why) : this.take(callId, "unreported");
    if (ran) return undefined;
    const error = new CodexError("hooks_untrusted", `Codex could not run the host's ${eventName} hook. ${why}`.trim());
    return { guardsCalls: eventName === "preToolUse", error };
  }
}

/** No hook can start once its folder is gone, so that has to be seen before the next call. Returns what ends the watch. */
export function watchFolder(folder: string, onGone: (error: CodexError) => void): () => void {
  const check = (): void => {
    try {
      accessSync(folder, constants.X_OK);
    } catch (cause) {
      const message = `The folder ${folder} is gone, so no hook can run. Create it again.`;
      onGone(new CodexError("folder_not_found", message, { cause, details: { path: folder } }));
    }
  };
  const over = new AbortController();
  // A folder also goes when one above it is renamed.
  for (let inner = folder; inner !== dirname(inner); inner = dirname(inner)) {
    const name = basename(inner);
    try {
      const hear = (_: string, changed: string | null): unknown => (changed ?? name) === name && check();
      watch(dirname(inner), { persistent: false, signal: over.signal }, hear).on("error", check);
    } catch {
      // The system may have no watches left. Codex's report of the failed hook still ends the turn.
    }
  }
  check();
  return () => over.abort();
}
