import {
  type ClientMethod,
  CodexError,
  type PinnedProtocol,
  type Protocol,
  type ResultOf,
} from "@codex-harness/protocol";

/** The methods whose result is a page of rows. */
export type ListMethod<P extends Protocol = PinnedProtocol> = {
  [Method in ClientMethod<P>]: "data" | "nextCursor" extends keyof ResultOf<Method, P> ? Method : never;
}[ClientMethod<P>];

export type RowOf<Method extends ClientMethod<P>, P extends Protocol = PinnedProtocol> =
  ResultOf<Method, P> extends { data: (infer Row)[] } ? Row : never;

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
