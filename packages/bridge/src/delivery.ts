import { messageOf, withDeadline } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Scope } from "./conversation/scope.js";
import type { Reply } from "./host.js";

/** Stores a reply and then hands it to the host, so that a failed delivery loses nothing. Resolves to the failure. */
export async function deliver(scope: Scope, reply: Reply): Promise<CodexError | undefined> {
  const { host, deliveryTimeoutMs: timeoutMs = 60_000 } = scope.shared.options;
  scope.record({ type: "assistant", text: reply.text, media: reply.media.length > 0 ? reply.media : undefined });
  try {
    await scope.deliverInOrder(async () => {
      await scope.recorded();
      await withDeadline("Delivery", { timeoutMs }, (signal) => host?.deliver?.(scope.id, reply, { signal }));
    });
    return undefined;
  } catch (cause) {
    const kept = scope.hasStoreError ? "and it may be missing from the transcript too" : "but it is in the transcript";
    const message = `The reply was not delivered, ${kept}. ${messageOf(cause)}`;
    const error = new CodexError("delivery_failed", message, { cause });
    scope.notify({ type: "deliveryFailed", reply, error });
    return error;
  }
}
