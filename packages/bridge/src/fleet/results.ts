import type { ChatOutcome } from "../api/outcome.js";
import { type ErrorJson, errorFrom, fromStored, type StoredOutcome, toStored } from "../state/stored-outcome.js";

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
  return {
    ...fromStored(stored),
    ...(deliveryError && { deliveryError: errorFrom(deliveryError) }),
    ...(storeError && { storeError: errorFrom(storeError) }),
  };
}
