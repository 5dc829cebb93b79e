import { checkOptions } from "@codex-harness/internal";
import type { RecordQuery, StoredRecord } from "../api/store.js";
import type { Entry, TranscriptPage, TranscriptQuery } from "../api/transcript.js";

/** One conversation's records. */
export interface RecordSource {
  records(query: RecordQuery): Promise<StoredRecord[]>;
}

const PAGE = 100;

export async function* newestFirst(source: RecordSource, start?: number): AsyncGenerator<Entry> {
  for (let before = start; before === undefined || before > 0; ) {
    const page = await source.records({ kind: "entry", name: "", before, limit: PAGE, descending: true });
    for (const { value } of page) yield value as Entry;
    before = page.length < PAGE ? 0 : page.at(-1)?.index;
  }
}

export async function transcriptPage(source: RecordSource, query: TranscriptQuery = {}): Promise<TranscriptPage> {
  checkOptions(query, { before: "count", limit: "limit", search: "string" });
  const { limit = 50 } = query;
  const search = query.search?.toLowerCase();
  const found: Entry[] = [];
  for await (const entry of newestFirst(source, query.before === Infinity ? undefined : query.before)) {
    if (search && !("text" in entry && entry.text.toLowerCase().includes(search))) continue;
    if (found.length >= limit) return { before: found.at(-1)?.index, entries: found.reverse() };
    found.push(entry);
  }
  return { entries: found.reverse() };
}

/** The most threads or calls of one conversation that are read at once. */
export const ALL = 1_000_000;
