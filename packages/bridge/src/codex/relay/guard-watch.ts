import { accessSync, constants, watch } from "node:fs";
import { CodexError, type ParamsOf } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";

/** Tells the bridge's hooks from the user's own in Codex's reports. */
export const HOOK_LABEL = "Asking the host";

/** Finds the hooks that Codex could not run. It then carries on as if they had agreed. */
export class GuardWatch {
  readonly #passed = new Set<string>();

  /** Call when the host has let a call through. */
  pass(callId: string): void {
    this.#passed.add(callId);
  }

  /** The hook that this notification shows to have been skipped, if any. */
  skippedIn({ method, params }: Notification): { guardsCalls: boolean; error: CodexError } | undefined {
    if (method !== "hook/completed") return undefined;
    const { id, sourcePath, eventName, status, statusMessage, entries } = (params as ParamsOf<typeof method>).run;
    if (statusMessage !== HOOK_LABEL || status === "blocked") return undefined;
    const why = entries.map(({ text }) => text).join(" ");
    const callId = eventName === "preToolUse" ? id.split(`${sourcePath}:`)[1] : undefined;
    // A shell that prints at its start makes Codex complain of a hook that did ask the host.
    const ran = callId === undefined ? status !== "failed" || /JSON/.test(why) : this.#passed.delete(callId);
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
  try {
    const watcher = watch(folder, { persistent: false }, check).on("error", check);
    return () => watcher.close();
  } catch {
    // The system may have no watches left. Codex's report of the failed hook still ends the turn.
    check();
    return () => {};
  }
}
