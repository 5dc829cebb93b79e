import type { Model } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";
import { paged } from "./pages.js";

/**
 * A model's entry in Codex's catalog, or the default model's. There is none for other providers' models,
 * or when the catalog cannot be read.
 */
export async function catalogEntry(server: Pick<Connection, "request">, model?: string): Promise<Model | undefined> {
  try {
    for await (const entry of paged((cursor) => server.request("model/list", { cursor, includeHidden: true }))) {
      if (model ? entry.model === model || entry.id === model : entry.isDefault) return entry;
    }
  } catch {}
  return undefined;
}
