import { type ClientMethod, loadValidator, type NotificationMethod } from "@codex-harness/protocol";

const STAGES: Record<"opening" | "turn", { requests: ClientMethod[]; notifications: NotificationMethod[] }> = {
  opening: { requests: ["initialize", "account/read", "thread/start"], notifications: [] },
  turn: {
    requests: ["turn/start"],
    notifications: [
      "thread/started",
      "thread/status/changed",
      "turn/started",
      "item/started",
      "item/agentMessage/delta",
      "item/completed",
      "thread/tokenUsage/updated",
      "account/rateLimits/updated",
      "turn/completed",
    ],
  },
};

/** Loads the validators that the next stage needs. Call it when there is Codex to wait for. */
export async function preloadValidators(stage: keyof typeof STAGES, inbound: boolean): Promise<void> {
  const { requests, notifications } = STAGES[stage];
  const parts = inbound ? (["params", "result"] as const) : (["params"] as const);
  // A failure shows again where the validator is needed.
  await Promise.allSettled([
    ...requests.flatMap((method) => parts.map((part) => loadValidator("clientRequest", method, part))),
    ...(inbound ? notifications : []).map((method) => loadValidator("notification", method, "params")),
  ]);
}
