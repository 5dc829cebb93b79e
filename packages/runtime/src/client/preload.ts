import { type ClientMethod, loadValidator, type NotificationMethod } from "@codex-harness/protocol";

const REQUESTS: ClientMethod[] = ["account/read", "thread/start", "turn/start"];
const NOTIFICATIONS: NotificationMethod[] = [
  "turn/started",
  "item/started",
  "item/agentMessage/delta",
  "item/completed",
  "turn/completed",
];

/** Loads the validators of a first turn while the server starts, which is time that we would only wait. */
export async function preloadValidators(inbound: boolean): Promise<void> {
  const parts = inbound ? (["params", "result"] as const) : (["params"] as const);
  // A failure shows again where the validator is needed.
  await Promise.allSettled(
    REQUESTS.flatMap((method) => parts.map((part) => loadValidator("clientRequest", method, part))),
  );
  if (inbound) await Promise.allSettled(NOTIFICATIONS.map((method) => loadValidator("notification", method, "params")));
}
