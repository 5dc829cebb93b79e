import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { existingFolder } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { own } from "../ledger/store/owner.js";

/** Keeps a Codex home to one host: each replaces rollouts there, under the feet of any other's Codex. */
export async function claimHome(home: string): Promise<() => Promise<void>> {
  const folder = join(existingFolder("codexHome", home), ".harness-host");
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return own(folder).catch((cause: CodexError) => {
    if (cause.code !== "store_locked") throw cause;
    throw new CodexError("invalid_option", `Another host uses the Codex home ${home}. Give each its own codexHome.`, {
      cause,
    });
  });
}
