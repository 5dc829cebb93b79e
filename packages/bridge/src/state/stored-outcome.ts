import { CodexError } from "@codex-harness/protocol";
import type { ChatOutcome, HeartbeatOutcome } from "../api/outcome.js";

export type ErrorJson = ReturnType<CodexError["toJSON"]>;

export const errorFrom = (json: ErrorJson): CodexError => new CodexError(json.code, json.message, json);

/** An outcome as JSON. The items stay behind, since they can be large and Codex has them. */
export type StoredOutcome = Omit<HeartbeatOutcome, "items" | "error" | "deliveryError" | "storeError"> & {
  error?: ErrorJson;
};

export function toStored({ items, error, deliveryError, storeError, ...rest }: ChatOutcome): StoredOutcome {
  return { ...rest, error: error?.toJSON() };
}

export function fromStored({ error, ...rest }: StoredOutcome): ChatOutcome {
  return {
    ...rest,
    items: [],
    ...(error && { error: errorFrom(error) }),
  } as ChatOutcome;
}
