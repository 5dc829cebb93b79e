import { CodexError } from "@codex-harness/protocol";
import type { ChatOutcome } from "../api/outcome.js";
import { fromStored, type StoredOutcome, toStored } from "../state/stored-outcome.js";

type ErrorJson = ReturnType<CodexError["toJSON"]>;

/** A command's result on its way to the host that waits for it. */
type Result = StoredOutcome & { deliveryError?: ErrorJson; storeError?: ErrorJson };

export function toResult(outcome: ChatOutcome, hide: (text: string) => string): Result {
  const { text, deliveryError, storeError } = outcome;
  return {
    ...toStored(outcome),
    text: hide(text),
    deliveryError: deliveryError?.toJSON(),
    storeError: storeError?.toJSON(),
  };
}

export function fromResult(result: unknown): ChatOutcome {
  const { deliveryError, storeError, ...stored } = result as Result;
  const revive = (error: ErrorJson): CodexError => new CodexError(error.code, error.message, error);
  return {
    ...fromStored(stored),
    ...(deliveryError && { deliveryError: revive(deliveryError) }),
    ...(storeError && { storeError: revive(storeError) }),
  };
}
