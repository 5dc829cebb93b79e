import { createHash } from "node:crypto";
import { stringify } from "safe-stable-stringify";

/** The SHA-256 of a value as compact JSON with sorted keys. */
export function fingerprint(value: object): string {
  return createHash("sha256").update(stringify(value)).digest("hex");
}
