// What an operator sees of one conversation. It only reads, so it needs no bridge.
import type { Sender, Usage } from "@codex-harness/runtime";
import type { Reply } from "./api/host.js";
import type { ConversationRow, Store } from "./api/store.js";
import type { Entry } from "./api/transcript.js";
import { transcriptPage } from "./ledger/transcript.js";
import type { CommandBody, MessageBody } from "./state/commands.js";
import { NEW_STATE, type Outgoing, type State } from "./state/state.js";
import type { ErrorJson, StoredOutcome } from "./state/stored-outcome.js";

const MOST_REPLIES = 1000;

export interface ShownMessage {
  id: string;
  text: string;
  sender?: Sender;
  /** When it falls due, if that was given. */
  at?: number;
  files: string[];
}

export interface Inspection extends Omit<ConversationRow, "waiting"> {
  threadId?: string;
  usage: Usage;
  /** Why it cannot be used. */
  damage?: string;
  /** The messages that its turn has. */
  running: ShownMessage[];
  waiting: ShownMessage[];
  /** Set once its turn has been cut or has failed. */
  retry?: { failures: number; since: number; at: number; error: ErrorJson };
  /** The approvals and questions that are open. */
  asking: { id: string; kind: string; sender?: Sender }[];
  /** The messages that did not complete, and that `retry` can run again. */
  failed: { id: string; status: string; error?: ErrorJson }[];
  undelivered: (Reply & { since: number })[];
  transcript: Entry[];
}

/** Nothing for a conversation that the store lacks. `entries` is how much of the transcript to give. */
export async function inspect(store: Store, id: string, entries: number): Promise<Inspection | undefined> {
  const row = await store.conversation(id);
  if (!row) return undefined;
  const { state, commands } = await store.export(id);
  const { job, thread, usage, damage, decisions } = (state as State | undefined) ?? NEW_STATE;
  const batchOf = (token: string) => job?.batches.find(({ tokens }) => tokens.includes(token));
  const open = commands.flatMap(({ token, result, body }) => {
    const command = body as CommandBody;
    return !result && command.type === "message" ? { batch: batchOf(token), message: shown(command) } : [];
  });
  // A message that was run again has a later command under the same id.
  const latest = new Map(commands.map((command) => [command.messageId, command]));
  const failed = [...latest].flatMap(([messageId, { result, body }]) => {
    if (messageId === undefined || !result || !body) return [];
    const { status, error } = result.value as StoredOutcome;
    return { id: messageId, status, error };
  });
  const replies = await store.records(id, { kind: "reply", limit: MOST_REPLIES });
  const { retry } = job ?? {};
  return {
    ...{ id, state: row.state, activeAt: row.activeAt, threadId: thread?.id, usage, damage },
    // A batch without a client id is the answer to a question, which may be a secret.
    running: open.flatMap(({ batch, message }) => (batch?.clientId ? message : [])),
    waiting: open.flatMap(({ batch, message }) => (batch ? [] : message)),
    retry: retry && { failures: retry.failures, since: retry.since, at: retry.at, error: retry.error },
    asking: decisions.map(({ id, kind, sender }) => ({ id, kind, sender })),
    failed,
    undelivered: replies.flatMap(({ value }) => {
      const item = value as Outgoing;
      return item.type === "reply" ? { ...item.reply, since: item.since } : [];
    }),
    transcript: (await transcriptPage({ records: (query) => store.records(id, query) }, { limit: entries })).entries,
  };
}

function shown({ id, input, sender, at, files = [] }: MessageBody): ShownMessage {
  const text = input.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n");
  return { id, text, sender, at, files: files.map(({ name }) => name) };
}
