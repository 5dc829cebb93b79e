// Turns a conversation of format 1 into today's state, commands and records.
import { randomUUID } from "node:crypto";
import { fingerprint } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Adoption, StoredRecord } from "../../api/store.js";
import type { Entry } from "../../api/transcript.js";
import { type CommandBody, REMEMBER_MS } from "../../state/commands.js";
import {
  type BoundThread,
  type Job,
  NEW_STATE,
  type Outgoing,
  type Queue,
  type State,
  type StoredCall,
} from "../../state/state.js";
import type { OldBinding, OldCommand, OldConversation, OldJob, OldRunning, OldSettled, OldWork } from "./shapes.js";

export type Converted = Adoption & { state: State; records: StoredRecord[] };

export const damaged = (name: string, why: string): CodexError =>
  new CodexError("store_damaged", `The record "${name}" is damaged: ${why}.`);

export function parseRecord(name: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw damaged(name, "it is not JSON");
  }
}

const NO_WORK: OldWork["work"] = { inbox: [], decisions: [], outbox: [], settled: [] };

/** What cannot be read is left out, and named in the state's `damage`. */
export async function convert(old: OldConversation): Promise<Converted> {
  const faults: string[] = [];
  const read = async <Value>(name: string, isWhole: (value: Value) => boolean): Promise<Value | undefined> => {
    try {
      const value = (await old.get(name)) as (Value & { format?: number }) | undefined;
      if (value === undefined || (value?.format === 1 && isWhole(value))) return value;
      throw damaged(name, "a field is missing or wrong");
    } catch (error) {
      if ((error as CodexError).code !== "store_damaged") throw error;
      faults.push((error as CodexError).message);
      return undefined;
    }
  };
  const binding = await read("binding", isWholeBinding);
  const stored = await read<OldWork>("work", ({ work }) =>
    [work?.inbox, work?.outbox, work?.decisions, work?.settled].every(Array.isArray),
  );
  const pages: Entry[][] = [];
  for (;;) {
    const page = await read<{ entries: Entry[] }>(`mirror-${pages.length}`, ({ entries }) => Array.isArray(entries));
    if (!page) break;
    pages.push(page.entries);
  }
  if ((old.names ?? []).filter((name) => /^mirror-\d+$/.test(name)).length > pages.length)
    faults.push(`The transcript's page ${pages.length} is missing.`);
  const settled: OldSettled[][] = [];
  for (const part of "0123456789abcdef") {
    const archive = await read<{ settled: OldSettled[] }>(`outcomes-${part}`, (value) => Array.isArray(value.settled));
    settled.push(archive?.settled ?? []);
  }

  const { work = NO_WORK, tail } = stored ?? {};
  const entries = pages.flat();
  for (const entry of tail?.entries.slice(Math.max(0, entries.length - tail.from)) ?? [])
    entries.push({ ...entry, index: entries.length, at: entry.at ?? Date.now() } as Entry);
  const all = { ...work, settled: [...settled.flat(), ...work.settled, ...(old.settled ?? [])] };
  try {
    return assemble(binding, all, entries, old.commands ?? [], faults[0]);
  } catch {
    // Fields deep inside are not checked one by one, and one conversation must not keep the others out.
    return assemble(binding, NO_WORK, [], [], damaged("work", "a field is missing or wrong").message);
  }
}

function isWholeBinding({ thread, branch, settings, seedFrom }: OldBinding): boolean {
  // A branch with neither would be given a new, empty thread.
  if (branch && !thread && !branch.pending) return false;
  const threadIsWhole = thread === undefined || (typeof thread?.id === "string" && typeof thread.tools === "string");
  return threadIsWhole && typeof settings === "object" && settings !== null && typeof seedFrom === "number";
}

function assemble(
  binding: OldBinding | undefined,
  work: OldWork["work"],
  entries: Entry[],
  posted: OldCommand[],
  damage: string | undefined,
): Converted {
  const now = Date.now();
  const { commands, tokens } = commandsOf(work, posted, now);
  const job = work.running && jobOf(work.running, tokens, entries);
  const activeAt = entries.at(-1)?.at ?? now;
  const { thread, branch, earlierThreads = [], settings = {}, seedFrom = 0 } = binding ?? {};
  const threadIds = new Set(branch ? [] : [...(thread ? [thread.id] : []), ...earlierThreads]);
  const outgoing = (type: Outgoing["type"]) => work.outbox.filter((one) => one.type === type);
  const queueOf = (type: Outgoing["type"]): Queue => {
    const waiting = outgoing(type);
    return { first: 0, next: waiting.length, failures: waiting[0]?.failures ?? 0 };
  };
  const numbered = (kind: string, values: unknown[]): StoredRecord[] =>
    values.map((value, index) => ({ kind, name: "", index, value }));
  const { decisions } = work;

  return {
    state: {
      ...NEW_STATE,
      thread: thread && threadOf(thread, entries.length),
      branch,
      settings,
      entries: entries.length,
      seedFrom,
      job,
      decisions,
      outbox: { reply: queueOf("reply"), end: queueOf("end") },
      damage,
    },
    summary: {
      activity: job ? (decisions.length > 0 ? "asking" : "running") : "idle",
      held: job?.batches.flatMap((batch) => batch.tokens) ?? [],
      runAt: job || decisions.length > 0 ? now : undefined,
      deliverAt: work.outbox.length > 0 ? now : undefined,
    },
    activeAt,
    commands,
    records: [
      ...numbered("entry", entries),
      ...(["reply", "end"] as const).flatMap((type) =>
        numbered(
          type,
          outgoing(type).map(({ durable, failures, ...rest }) => rest),
        ),
      ),
      ...numbered("call", (job && work.running?.calls.map((call) => callOf(call, entries, now))) ?? []),
      ...decisions.map((value) => ({ kind: "decision", name: value.id, index: 0, value })),
      // Only their order is known, and it is latest first.
      ...[...threadIds].map((name, age) => ({ kind: "thread", name, index: 0, value: { at: activeAt - age } })),
    ],
  };
}

/** Format 1 knew a call only by its id. The transcript has the rest, once the call has ended. */
function callOf({ callId, response }: OldRunning["calls"][number], entries: Entry[], now: number): StoredCall {
  const entry = entries.findLast((one) => one.type === "tool" && one.callId === callId);
  return entry?.type === "tool" && response
    ? { callId, name: entry.tool, input: fingerprint([entry.input]), at: entry.at, response }
    : { callId, name: "(a tool)", input: "", at: now, response };
}

function threadOf({ id, tools, hadTurn, told }: NonNullable<OldBinding["thread"]>, noted: number): BoundThread {
  const { thread, ...rest } = told ?? {};
  return { id, tools, hadTurn, told: told && rest, noted, workedInHostFolder: true };
}

/** `tokens` has those of the unfinished jobs, by their old ids. */
function commandsOf(work: OldWork["work"], posted: OldCommand[], now: number) {
  const tokens = new Map<string, string>();
  const settled = new Map(work.settled.map((one) => [one.id, one]));
  const open: Adoption["commands"] = [];
  const add = (body: CommandBody): void => void open.push({ token: randomUUID(), body });

  function addJob({ durable, ...job }: OldJob): void {
    // These two served a call in the old host's memory.
    if (tokens.has(job.id) || job.type === "sweep" || job.type === "hold") return;
    const token = randomUUID();
    tokens.set(job.id, token);
    // An id that had expired may have been used again.
    settled.delete(job.id);
    const { id, ...task } = job;
    if (job.type !== "message") return void open.push({ token, body: task });
    const size = job.input.reduce(
      (sum, part) => sum + (part.type === "text" ? part.text : JSON.stringify(part)).length,
      0,
    );
    open.push({ token, body: job, messageId: id, uniqueKey: id, size, dueAt: now });
  }

  const { running } = work;
  // The turn's own message is whole only in its batch.
  if (running?.job.durable && running.job.type !== "message") addJob(running.job);
  for (const job of [...(running?.batches.flatMap(({ messages }) => messages) ?? []), ...work.inbox]) addJob(job);
  for (const command of posted) {
    if (command.type === "job") {
      if ((settled.get(command.job.id)?.at ?? 0) + REMEMBER_MS <= now) addJob(command.job);
    } else if (command.type === "withdraw") {
      const token = tokens.get(command.jobId);
      if (token) add({ type: "cancel", target: { token }, interrupts: true });
    } else add(command.type === "settle" ? { ...command, type: "decide" } : command);
  }
  const finished = [...settled.values()].map(({ id, at, outcome }) => ({
    token: randomUUID(),
    body: undefined,
    messageId: id,
    uniqueKey: id,
    result: { value: outcome, expiresAt: at + REMEMBER_MS },
  }));
  return { commands: [...finished, ...open], tokens };
}

function jobOf(running: OldRunning, tokens: Map<string, string>, entries: Entry[]): Job | undefined {
  const { threadId, turnId, takeover, closedToSteering, recorded, stopping, calls } = running;
  // A message with no id was not stored, so a batch may be empty.
  const batches = running.batches
    .map(({ clientId, state, messages }) => ({
      clientId,
      state,
      tokens: messages.flatMap(({ id }) => tokens.get(id) ?? []),
      recorded: state === "taken",
    }))
    .filter((batch) => batch.tokens.length > 0);
  const token = tokens.get(running.job.id) ?? batches[0]?.tokens[0];
  if (token === undefined) return undefined;
  return {
    token,
    id: batches[0]?.clientId ?? randomUUID(),
    phase: "running",
    batches,
    sharesUpTo: 0,
    from:
      entries.find(({ turn }) => turn !== undefined && turn === running.batches[0]?.clientId)?.index ?? entries.length,
    threadId,
    turnId,
    takeover,
    said: recorded,
    stopping: stopping === "stop" || undefined,
    closedToSteering,
    calls: [0, calls.length],
  };
}
