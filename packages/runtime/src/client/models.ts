import type { Model } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";

/** A model's entry in Codex's catalog, or the default model's. There is none for other providers' models, or when it cannot be read. */
export async function catalogEntry(server: Pick<Connection, "request">, model?: string): Promise<Model | undefined> {
  const seen = new Set<string | null | undefined>();
  for (let cursor: string | null | undefined; !seen.has(cursor); ) {
    seen.add(cursor);
    const page = await server
      .request("model/list", { cursor, includeHidden: true }, { needs: ["data"] })
      .catch(() => {});
    const entry = page?.data.find?.((one) => (model ? one.model === model || one.id === model : one.isDefault));
    if (entry || !page?.nextCursor) return entry;
    cursor = page.nextCursor;
  }
  return undefined;
}
