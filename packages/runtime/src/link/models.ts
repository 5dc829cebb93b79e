import type { Model } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";
import { paged } from "./pages.js";

type Server = Pick<Connection, "request">;

const entriesOf = (server: Server): AsyncIterable<Model> =>
  paged((cursor) => server.request("model/list", { cursor, includeHidden: true }));

/**
 * A model's entry in Codex's catalog, or the default model's. There is none for other providers' models,
 * or when the catalog cannot be read.
 */
export async function catalogEntry(server: Server, model?: string): Promise<Model | undefined> {
  try {
    for await (const entry of entriesOf(server)) {
      if (model ? entry.model === model || entry.id === model : entry.isDefault) return entry;
    }
  } catch {}
  return undefined;
}

const catalogs = new WeakMap<Server, Set<string>>();

/** Whether Codex knows nothing of a model. A catalog that cannot be read is no proof of that. */
export async function catalogLacks(server: Server, model: string | null | undefined): Promise<boolean> {
  if (!model) return false;
  const names = catalogs.get(server) ?? new Set<string>();
  try {
    if (!catalogs.has(server)) for await (const entry of entriesOf(server)) names.add(entry.model).add(entry.id);
  } catch {
    return false;
  }
  catalogs.set(server, names);
  return !names.has(model);
}
