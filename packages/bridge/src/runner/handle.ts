import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { checkKinds, checkOptions, type Log, onAbort } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Input } from "@codex-harness/runtime";
import type { Conversation, SendOptions, Undone } from "../api/conversation.js";
import { type ChatOutcome, failedToStart, undelivered } from "../api/outcome.js";
import type { Profiles } from "../profile/profiles.js";
import { checkSettings, storable } from "../profile/settings.js";
import type { Command } from "../state/commands.js";
import type { Job, JobTrace, Task } from "../state/work.js";
import type { ConversationSpans } from "../telemetry/spans.js";
import { SEND_OPTIONS, toMessage } from "./admission.js";
import type { Accepted, Conversations } from "./conversations.js";

export interface HandleParts {
  conversations: Conversations;
  profiles: Profiles;
  log: Log;
  /** Whether Codex shares our file system, unless a profile says otherwise. */
  local: boolean;
  spans: ConversationSpans | undefined;
}

type TaskBody = Task extends infer One ? (One extends Task ? Omit<One, "id" | "durable"> : never) : never;

/** A conversation's public methods. Each call becomes a command, in the order in which it was made. */
export function handleOf(
  id: string,
  { conversations, profiles, log, local, spans }: HandleParts,
): Omit<Conversation, "diagnostics"> {
  async function postJob(
    jobId: string,
    make: () => Job | Promise<Job>,
    signal: AbortSignal | undefined,
  ): Promise<Accepted> {
    const poster = { inContext: AsyncLocalStorage.snapshot() };
    const post = (trace?: JobTrace): Promise<Accepted> =>
      conversations.post(id, async () => ({ type: "job", job: { ...(await make()), trace } }), poster);
    const accepted = await (spans?.send(jobId, post) ?? post());
    if (!signal || accepted.duplicate) return accepted;
    const stopListening = onAbort(signal, () => {
      conversations.post(id, () => ({ type: "withdraw", jobId })).catch((error) => log.write("warn", error.message));
    });
    const result = accepted.result().finally(stopListening);
    return { ...accepted, result: () => result };
  }

  async function postMessage(input: Input, options: SendOptions, durable: boolean): Promise<Accepted & { id: string }> {
    checkOptions(options, SEND_OPTIONS, "A message");
    const { id: messageId = randomUUID(), signal } = options;
    const make = async (): Promise<Job> => {
      const message = await toMessage(input, { ...options, id: messageId }, { durable, local });
      if (signal?.aborted) throw new CodexError("aborted", "The message was taken back.");
      return message;
    };
    return { ...(await postJob(messageId, make, signal)), id: messageId };
  }

  async function runTask(body: TaskBody, signal?: AbortSignal): Promise<ChatOutcome> {
    checkKinds({ signal }, { signal: "signal" });
    if (signal?.aborted) return undelivered();
    const task = { ...body, id: randomUUID(), durable: false } as Task;
    return (await postJob(task.id, () => task, signal)).result();
  }

  async function outputOf<Value>(outcome: Promise<ChatOutcome>): Promise<Value> {
    const { output, error } = await outcome;
    if (error) throw error;
    return output as Value;
  }

  const command = (make: () => Command | Promise<Command>): Promise<void> =>
    outputOf(conversations.post(id, make).then(({ result }) => result()));

  return {
    id,
    send: async (input, options = {}) =>
      postMessage(input, options, options?.id !== undefined).then(({ result }) => result(), failedToStart),
    async enqueue(input, options = {}) {
      const { stored, id: messageId, duplicate } = await postMessage(input, options, true);
      await stored;
      return { id: messageId, duplicate };
    },
    async outcome(messageId) {
      checkKinds({ id: messageId ?? null }, { id: "string" });
      const found = await conversations.find(id, messageId);
      if (found) return found.result;
      throw new CodexError(
        "message_not_found",
        `The conversation has had no durable message ${JSON.stringify(messageId.slice(0, 100))} in the last 7 days.`,
      );
    },
    compact: async ({ signal, timeoutMs = 300_000 } = {}) =>
      runTask({ type: "compact", timeoutMs: Math.min(timeoutMs, Number.MAX_SAFE_INTEGER) }, signal).catch(
        failedToStart,
      ),
    heartbeat: async ({ signal, prompt = "Heartbeat." } = {}) =>
      runTask({ type: "heartbeat", prompt }, signal).catch(failedToStart),
    reseed: () => outputOf(runTask({ type: "reseed" })),
    undo: () => outputOf<Undone>(runTask({ type: "undo" })),
    reset: () => outputOf(runTask({ type: "reset" })),
    forget: () => outputOf(runTask({ type: "forget" })),
    stop: () => command(() => ({ type: "stop" })),
    configure: (settings) =>
      command(async () => {
        await checkSettings(settings);
        const changes = Object.entries(storable(settings)).map(([name, value]) => [name, value ?? null]);
        return { type: "configure", changes: Object.fromEntries(changes) };
      }),
    status: () =>
      conversations.read(id, async ({ claim, calls }) => {
        const { thread, branch, settings } = await claim.binding.read();
        const locked = branch && { model: undefined, effort: undefined, branchOf: branch.sourceId };
        return { ...(await profiles.settings(calls, settings)), threadId: thread?.id, ...locked };
      }),
    transcript: (query) =>
      conversations.read(id, ({ claim }) => claim.transcribed().then(() => claim.transcript.page(query))),
  };
}
