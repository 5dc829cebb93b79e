// How the contract's shapes become columns, and back.
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Commit, NewCommand, RecordRange, StoredCommand, StoredRecord, Summary } from "../../api/store.js";
import { keyOf } from "./tables.js";

/** PostgreSQL's driver gives a `bigint` as text. */
export type Integer = number | string;
/** `libsql` gives an `ArrayBuffer`. */
export type Bytes = Uint8Array | ArrayBuffer;

/** How long an erased command's token stays. It outlasts any post that is still on its way. */
const BLANK_MS = 300_000;

export function toJson(value: unknown): string | null {
  try {
    return JSON.stringify(value) ?? null;
  } catch (cause) {
    throw new CodexError("invalid_option", `The value is not JSON: ${messageOf(cause)}`, { cause });
  }
}

export function fromJson<Value>(json: string | null): Value {
  try {
    return json === null ? (undefined as Value) : JSON.parse(json);
  } catch (cause) {
    throw new CodexError("store_damaged", "A stored value is not JSON. Restore the store from a backup.", { cause });
  }
}

export const toBuffer = (bytes: Bytes): Buffer =>
  ArrayBuffer.isView(bytes) ? Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength) : Buffer.from(bytes);

/** A bound that both databases take for an integer, also when it is `Infinity`. */
export const toInteger = (bound: number): number => Math.max(-1, Math.min(Math.ceil(bound), Number.MAX_SAFE_INTEGER));

export const commandColumns = ({ token, body, messageId, uniqueKey, size, dueAt, data }: NewCommand) => ({
  token: JSON.stringify(token),
  message_key: messageId === undefined ? null : keyOf(messageId),
  unique_key: uniqueKey === undefined ? null : keyOf(uniqueKey),
  size: size ?? null,
  due_at: dueAt ?? null,
  ids: JSON.stringify({ messageId, uniqueKey }),
  body: toJson(body),
  data: data ? toBuffer(data) : null,
});

export const recordColumns = ({ kind, name, index, value, bytes }: StoredRecord) => ({
  kind,
  name,
  place: index,
  value: toJson(value),
  bytes: bytes ? toBuffer(bytes) : null,
});

export const rangeColumns = ({ kind, name, from = 0, before = Infinity }: RecordRange) => ({
  kind,
  name: name ?? null,
  lowest: toInteger(from),
  beyond: toInteger(before),
});

export const stateColumns = (state: unknown, { activity, held, seen, runAt, deliverAt }: Summary) => ({
  state: toJson(state),
  activity,
  held: JSON.stringify(held),
  seen,
  run_at: runAt ?? null,
  deliver_at: deliverAt ?? null,
});

/** What a commit writes. Of two results for a command, or two records for a place, the later counts. */
export function commitColumns({ state, summary, results = [], records = [], remove = [], erase }: Commit) {
  const erasure = erase && {
    blank: toJson(erase.blank) ?? "null",
    expires_at: Date.now() + BLANK_MS,
    note: toJson(erase.note) ?? "null",
  };
  return {
    conversation: stateColumns(state, summary),
    results: lastOfEach(results, ({ token }) => token).map(({ token, value, expiresAt, keepsBody, freesKey }) => ({
      token: JSON.stringify(token),
      result: erasure?.blank ?? toJson(value) ?? "null",
      expires_at: expiresAt,
      keeps_body: Number(keepsBody === true),
      frees_key: Number(freesKey === true),
    })),
    records: lastOfEach(records, ({ kind, name, index }) => `${kind} ${index} ${name}`).map(recordColumns),
    ranges: remove.map(rangeColumns),
    erasure,
  };
}

export type CommitColumns = ReturnType<typeof commitColumns>;

const lastOfEach = <Item>(items: Item[], nameOf: (item: Item) => string): Item[] => [
  ...new Map(items.map((item) => [nameOf(item), item])).values(),
];

/** What an erasure clears of a command. */
export const CLEARED =
  "message_key = NULL, unique_key = NULL, size = NULL, due_at = NULL, ids = NULL, body = NULL, data = NULL";

export interface CommandRow {
  token: string;
  position: Integer;
  ids: string | null;
  body: string | null;
  result: string | null;
}

export function commandOf({ token, position, ids, body, result }: CommandRow): StoredCommand {
  const messageId = fromJson<{ messageId?: string } | undefined>(ids)?.messageId;
  return {
    token: fromJson(token),
    position: Number(position),
    ...(messageId !== undefined && { messageId }),
    ...(body !== null && { body: fromJson(body) }),
    ...(result !== null && { result: fromJson(result) }),
  };
}

export interface RecordRow {
  kind: string;
  name: string;
  place: Integer;
  value: string | null;
  bytes: Bytes | null;
}

export const recordOf = ({ kind, name, place, value, bytes }: RecordRow): StoredRecord => ({
  kind,
  name,
  index: Number(place),
  ...(value !== null && { value: fromJson(value) }),
  ...(bytes !== null && { bytes: toBuffer(bytes) }),
});
