import type { Model } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";

/** A model's entry in Codex's catalog. Models of other providers have none. */
export async function catalogEntry(connection: Connection, model: string): Promise<Model | undefined> {
  const seen = new Set<string | null | undefined>();
  for (let cursor: string | null | undefined; !seen.has(cursor); ) {
    seen.add(cursor);
    const page = await connection.request("model/list", { cursor, includeHidden: true }, { needs: ["data"] });
    const entry = page.data.find((candidate) => candidate.model === model || candidate.id === model);
    if (entry || !page.nextCursor) return entry;
    cursor = page.nextCursor;
  }
  return undefined;
}
