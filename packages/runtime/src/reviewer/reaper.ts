import { after, checkOptions } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Activity } from "./activity.js";

export interface ReaperOptions {
  /** How long a ready session may go without a turn. */
  idleMs: number;
  /** How long a launch or a turn may go without any sign of life. */
  stallMs: number;
}

export interface Reapable {
  readonly activity: Activity;
  readonly closed: Promise<unknown>;
  close(reason?: CodexError): Promise<void>;
}

export interface Reaper {
  /** Closes the session, with the code `reaped`, once it idles or stalls. Returns what stops watching. */
  watch(session: Reapable): () => void;
}

export function createReaper(options: ReaperOptions): Reaper {
  const { idleMs = 0, stallMs = 0 } = options;
  checkOptions({ ...options, idleMs, stallMs }, { idleMs: "limit", stallMs: "limit" }, "createReaper");
  return {
    watch(session) {
      const check = (): void => {
        const { lastActivityAt, turnInFlight, stage } = session.activity;
        const working = turnInFlight || stage !== "ready";
        const leftMs = (working ? stallMs : idleMs) - (Date.now() - lastActivityAt);
        // The other limit may come to apply meanwhile, so never sleep past the shorter one.
        if (leftMs > 0) cancel = after(Math.min(leftMs, idleMs, stallMs), check);
        else {
          const why = working ? `stalled for ${stallMs} ms` : `was idle for ${idleMs} ms`;
          const details = { reason: working ? "stalled" : "idle", stage };
          session.close(new CodexError("reaped", `The session ${why} and was ended.`, { details })).catch(() => {});
        }
      };
      let cancel = after(0, check);
      const stop = (): void => cancel();
      session.closed.then(stop, stop);
      return stop;
    },
  };
}
