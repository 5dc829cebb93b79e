import { CodexError } from "@codex-harness/protocol";
import type { ChatOutcome, HeartbeatOutcome } from "../api/outcome.js";

export type ErrorJson = ReturnType<CodexError["toJSON"]>;

export const errorFrom = (json: ErrorJson): CodexError => new CodexError(json.code, json.message, json);

/** An outcome as JSON. The items and the diff stay behind, since they can be large and Codex has the patches. */
export type StoredOutcome = Omit<HeartbeatOutcome, "items" | "diff" | "error" | "deliveryError"> & {
  error?: ErrorJson;
  deliveryError?: ErrorJson;
  /** For a message that failed: the id of its turn. */
  failedIn?: string;
  /** It ended before the model saw it, so its id is free. */
  isUnseen?: boolean;
};

export function toStored({ items, diff, error, deliveryError, ...rest }: ChatOutcome): StoredOutcome {
  return { ...rest, error: error?.toJSON(), deliveryError: deliveryError?.toJSON() };
}

export function fromStored({ error, deliveryError, failedIn, isUnseen, ...rest }: StoredOutcome): ChatOutcome {
  return {
    ...rest,
    items: [],
    ...(error && { error: errorFrom(error) }),
    ...(deliveryError && { deliveryError: errorFrom(deliveryError) }),
  } as ChatOutcome;
}
