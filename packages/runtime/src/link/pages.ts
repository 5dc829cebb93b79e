import { CodexError } from "@codex-harness/protocol";

/** The rows of a paged method. A page is fetched only when the one before it is used up. */
export async function* paged<Row>(
  fetchPage: (cursor: string | undefined) => Promise<{ data: Row[]; nextCursor?: string | null }>,
): AsyncGenerator<Row> {
  const seen = new Set<string>();
  for (let cursor: string | undefined; ; ) {
    const { data, nextCursor } = await fetchPage(cursor);
    yield* data;
    if (!nextCursor) return;
    if (seen.has(nextCursor))
      throw new CodexError("invalid_reply", "Codex gave the same page twice, so the list has no end.");
    seen.add(nextCursor);
    cursor = nextCursor;
  }
}
