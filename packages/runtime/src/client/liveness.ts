import { settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { sandboxFault } from "../confinement/site.js";
import type { Codex } from "./codex.js";

const SILENCE_MS = 4000;

/** Whether a new server would differ, in its login or its binary, or in that it can run commands. */
export async function isStale({ link }: Codex): Promise<boolean> {
  const { footing } = link;
  if (!footing) return false;
  if (footing.hasFailed || (await footing.hasChanged())) return true;
  if (!footing.lacksHelper) return false;
  if (await sandboxFault(link)) return true;
  footing.findHelpers();
  return false;
}

/** Whether the server answers, or at least says anything, within seconds. */
export async function isResponsive(codex: Codex): Promise<boolean> {
  let stopListening = (): void => {};
  const heard = new Promise((resolve) => {
    stopListening = codex.onAnyNotification(resolve);
    const answered = (error?: unknown): void => {
      if (!(error instanceof CodexError && error.code === "request_timeout")) resolve(undefined);
    };
    codex
      .request("thread/loaded/list", { limit: 1 }, { needs: [], timeoutMs: 3 * SILENCE_MS })
      .then(answered, answered);
  });
  // Two waits, since a host that was suspended itself sleeps through the first.
  const responsive = (await settlesWithin(SILENCE_MS, heard)) || (await settlesWithin(SILENCE_MS, heard));
  stopListening();
  return responsive;
}
