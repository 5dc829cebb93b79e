import type { NoticeBody } from "../api/host.js";
import type { ChatOutcome } from "../api/outcome.js";
import type { CommandResult, RecordRange, StoredRecord } from "../api/store.js";
import { type Command, isMessage, type Message, REMEMBER_MS } from "./commands.js";
import type { Change, Effect, NewEntry, Rules } from "./events.js";
import type { Batch, BoundThread, Outgoing, RecordKind, State, Work } from "./state.js";
import { type StoredOutcome, toStored } from "./stored-outcome.js";

/** How long the result of a command that has no id waits for its caller. */
const KEEP_RESULT_MS = 600_000;

export const messagesOf = ({ inbox }: Work, ...batches: Batch[]): Message[] => {
  const tokens = new Set(batches.flatMap((batch) => batch.tokens));
  return inbox.filter(isMessage).filter(({ token }) => tokens.has(token));
};

/** A change in the making. It works on a copy, so that `next` stays pure. */
export class Step implements Change {
  state: State;
  inbox: Command[];
  readonly results: CommandResult[] = [];
  readonly records: StoredRecord[] = [];
  readonly remove: RecordRange[] = [];
  readonly effects: Effect[] = [];
  erase: Change["erase"];
  readonly rules: Rules;

  constructor({ state, inbox }: Work, rules: Rules) {
    this.state = JSON.parse(JSON.stringify(state));
    this.inbox = inbox;
    this.rules = rules;
  }

  /** Gives commands their one result, and takes them out of the inbox. */
  answer(
    commands: Command[],
    outcome: ChatOutcome,
    more: { freesKey?: boolean; failedIn?: string; dropsBody?: boolean } = {},
  ): void {
    if (commands.length === 0) return;
    const value: StoredOutcome = {
      ...toStored(outcome),
      failedIn: more.failedIn,
      isUnseen: more.freesKey || undefined,
    };
    for (const { token, type } of commands) {
      const expiresAt = this.rules.now + (type === "message" || type === "note" ? REMEMBER_MS : KEEP_RESULT_MS);
      const keepsBody = type === "message" && outcome.status !== "completed" && !more.dropsBody;
      this.results.push({ token, value, expiresAt, keepsBody, freesKey: more.freesKey });
    }
    const answered = new Set(commands);
    this.inbox = this.inbox.filter((command) => !answered.has(command));
  }

  put(kind: RecordKind, place: { name?: string; index?: number }, value: unknown): void {
    this.records.push({ kind, name: "", index: 0, ...place, value });
  }

  record(...entries: NewEntry[]): void {
    for (const entry of entries) {
      const index = this.state.entries++;
      this.put("entry", { index }, { ...entry, index, at: this.rules.now });
    }
  }

  recordBatch(batch: Batch): void {
    if (batch.recorded) return;
    batch.recorded = true;
    for (const { id: messageId, input, sender, files = [] } of messagesOf(this, batch)) {
      const parts = input.map((part) => (part.type === "text" ? part.text : `[${part.type}]`));
      const attached = files.flatMap(({ name, part }) => (part === undefined ? `[file ${name}]` : []));
      this.record({
        type: "user",
        text: [...parts, ...attached].join("\n"),
        sender,
        messageId,
        turn: this.state.job?.id,
      });
    }
  }

  enqueue(item: Outgoing): void {
    this.put(item.type, { index: this.state.outbox[item.type].next++ }, item);
  }

  closeDecision(id: string): void {
    this.state.decisions = this.state.decisions.filter((one) => one.id !== id);
    this.remove.push({ kind: "decision", name: id });
  }

  dropRollout(thread: BoundThread | undefined): void {
    for (const at of thread?.rollout?.keys() ?? []) this.remove.push({ kind: "rollout", name: `${thread?.id}/${at}` });
  }

  notify(notice: NoticeBody): void {
    this.effects.push({ type: "notice", notice });
  }
}
