import type { Sender } from "@codex-harness/runtime";

/** What the transcript holds. Later releases may add types. */
export type EntryBody =
  | { type: "user" | "note"; text: string; sender?: Sender; messageId?: string }
  /** `private` marks final text that was not for the user's eyes. */
  | { type: "assistant"; text: string; media?: string[]; private?: true }
  | { type: "reasoning"; text: string }
  | { type: "plan"; text: string }
  | { type: "tool"; callId: string; tool: string; input: unknown; success: boolean; text: string; sender?: Sender }
  /** The model no longer knows the entries from index `from` up to this one. */
  | { type: "undo"; from: number; text: string }
  /** The model's API refused the entries from index `from` up to `to`, so the model no longer knows them. */
  | { type: "dropped"; from: number; to: number; text: string }
  | { type: "compaction"; phase: "started" | "completed" | "failed" };

export type Entry = EntryBody & {
  /** The same for the entries of one turn. */
  turn?: string;
  /** Its position in the conversation, from 0. */
  index: number;
  /** As from `Date.now()`. */
  at: number;
};

export interface TranscriptQuery {
  /** Only entries with a lower index. Pass the `before` of the last page to get the one before it. */
  before?: number;
  /** Default: 50. */
  limit?: number;
  /** Only entries whose text holds this, in any case. */
  search?: string;
}

export interface TranscriptPage {
  /** The newest entries that match, oldest first. */
  entries: Entry[];
  /** Present when older entries match too. */
  before?: number;
}

export function shorten(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}
