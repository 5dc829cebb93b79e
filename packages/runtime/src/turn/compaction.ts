import { CodexError } from "@codex-harness/protocol";
import type { TurnPlan } from "./plan.js";
import type { Track } from "./track.js";

/** Codex acknowledges a compaction at once, and then runs it as a turn whose id only `turn/started` tells. */
export function compaction({ link, threadId }: Track): Omit<TurnPlan<undefined>, "ready"> {
  return {
    async begin() {
      await link.connection.request("thread/compact/start", { threadId }, { needs: [] });
      return undefined;
    },
    conclude({ items }) {
      if (items.some(({ type }) => type === "contextCompaction")) return undefined;
      throw new CodexError("turn_failed", "The turn ended, but Codex did not finish compacting.", { retryable: true });
    },
  };
}
