import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { checkOptions, type Log, onAbort } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Input } from "@codex-harness/runtime";
import { checkedId, postingOf, SEND_OPTIONS, toMessage, toNote } from "./admission.js";
import type { Conversation, SendOptions, Undone } from "./api/conversation.js";
import { type ChatOutcome, failedToStart, stillQueued, undelivered } from "./api/outcome.js";
import type { Settings } from "./api/settings.js";
import type { StoredCommand } from "./api/store.js";
import type { Hosting, Posted, Posting } from "./hosting.js";
import { transcriptPage } from "./ledger/transcript.js";
import { checkSettings, storable } from "./profile/settings.js";
import type { ControlBody, MessageBody, TaskBody } from "./state/commands.js";
import { NEW_STATE, type State } from "./state/state.js";
import { fromStored, type StoredOutcome } from "./state/stored-outcome.js";
import type { BlockingCalls } from "./telemetry/blocking.js";
import type { Services } from "./turn/services.js";
import { LOCKED_FOR_BRANCHES } from "./turn/tasks.js";

/** How long a command that waits for no turn may go without a result. It outlasts a dead owner's lease. */
export const COMMAND_TIMEOUT_MS = 60_000;

export interface Door {
  hosting: Hosting;
  services: Services;
  blocking: BlockingCalls;
  log: Log;
  /** Whether Codex shares our file system, unless a profile says otherwise. */
  local: boolean;
}

export async function outputOf<Value>(outcome: Promise<ChatOutcome>): Promise<Value> {
  const { output, error } = await outcome;
  if (error) throw error;
  return output as Value;
}

export async function storedState({ store }: Pick<Services, "store">, id: string): Promise<State> {
  const state = ((await store.conversation(id))?.stored as State | undefined) ?? NEW_STATE;
  if (state.damage) throw new CodexError("store_damaged", state.damage);
  return state;
}

/** A conversation's public methods. Each call becomes a command, in the order in which it was made. */
export function handleOf(
  id: string,
  { hosting, services, blocking, log, local }: Door,
): Omit<Conversation, "diagnostics"> {
  const { store, profiles, supervised } = services;
  const calls = services.callsOf(id);

  function post(name: string, make: () => Posting | Promise<Posting>): Promise<Posted> {
    const caller = { inContext: AsyncLocalStorage.snapshot() };
    const withTrace = (trace?: Posting["body"]["trace"]): Promise<Posted> =>
      hosting.post(
        id,
        async () => Promise.resolve(make()).then((one) => ({ ...one, body: { ...one.body, trace } })),
        caller,
      );
    return calls.spans?.send(name, withTrace) ?? withTrace();
  }

  /** The signal takes the command back, or stops the turn that has it. */
  function resultOf({ token }: Posted, signal?: AbortSignal): Promise<ChatOutcome> {
    const cancel = { type: "cancel", target: { token }, interrupts: true } as const;
    const stopListening = onAbort(
      signal,
      () => void control(() => cancel).catch((error) => log.write("warn", error.message)),
    );
    return hosting.result(id, token).finally(stopListening);
  }

  async function control<Value>(make: () => ControlBody | Promise<ControlBody>): Promise<Value> {
    const { token } = await hosting.post(id, async () => ({ body: await make() }));
    return outputOf(hosting.result(id, token, COMMAND_TIMEOUT_MS));
  }

  /** Refuses what would cut a branch from its thread or its model. */
  async function requireUnlocked(what: string, { isForget = false } = {}): Promise<void> {
    const state = ((await store.conversation(id))?.stored as State | undefined) ?? NEW_STATE;
    if (!isForget || state.thread) await supervised.requireUnlocked(state, what);
  }

  async function checkModel(settings: Settings, names = Object.keys(settings)): Promise<void> {
    if (names.includes("model") || names.includes("effort")) await requireUnlocked("Switching the model or the effort");
  }

  async function postMessage(input: Input, options: SendOptions): Promise<Posted & { id: string }> {
    checkOptions(options, SEND_OPTIONS, "a message");
    const { id: messageId = randomUUID(), signal, model, effort } = options;
    // Made at once, since the caller may change its objects and remove its files while the call is in line.
    const made = toMessage(input, { ...options, id: messageId }, local);
    made.catch(() => {});
    const posted = await post(messageId, async () => {
      if (model || effort) await checkModel({ model });
      if (signal?.aborted) throw new CodexError("aborted", "The message was taken back.");
      return made;
    });
    return { ...posted, id: messageId };
  }

  async function task(body: TaskBody, signal?: AbortSignal): Promise<ChatOutcome> {
    if (signal?.aborted) return undelivered();
    const posted = await post(body.type, async () => {
      const { type } = body;
      // These stop the conversation as soon as they are read.
      if (type === "reset" || type === "forget")
        await requireUnlocked(LOCKED_FOR_BRANCHES[type], { isForget: type === "forget" });
      return { body };
    });
    return resultOf(posted, signal);
  }

  async function find(messageId: string): Promise<StoredCommand> {
    const found = await store.find(id, checkedId(messageId));
    if (found) return found;
    const message = `The conversation has had no message ${JSON.stringify(messageId.slice(0, 100))} in the last 7 days.`;
    throw new CodexError("message_not_found", message);
  }

  const outcomeOf = ({ token, result }: StoredCommand): ChatOutcome | Promise<ChatOutcome> =>
    result === undefined ? hosting.result(id, token) : fromStored(result as StoredOutcome);

  const waitFor = (outcome: () => Promise<ChatOutcome>): Promise<ChatOutcome> =>
    blocking.guard(id, outcome().catch(failedToStart), stillQueued);
  const waitForValue = <Value>(value: Promise<Value>): Promise<Value> =>
    blocking.guard(id, value, (why) => {
      throw new CodexError("still_queued", why);
    });

  return {
    id,
    send: (input, options = {}) =>
      waitFor(async () => {
        const posted = await postMessage(input, options);
        return posted.duplicate ? outcomeOf(await find(posted.id)) : resultOf(posted, options.signal);
      }),
    async enqueue(input, options = {}) {
      const { id: messageId, duplicate } = await postMessage(input, options);
      return { id: messageId, duplicate };
    },
    outcome: (messageId) => blocking.guard(id, hosting.inLine(id, () => find(messageId)).then(outcomeOf), stillQueued),
    async note(text, options = {}) {
      checkOptions(options, { id: "string", sender: "object" }, "a note");
      const { id: noteId = randomUUID(), sender } = options;
      return { id: noteId, duplicate: (await post(noteId, () => toNote(text, { id: noteId, sender }))).duplicate };
    },
    cancel: (messageId) => control(() => ({ type: "cancel", target: { messageId: checkedId(messageId) } })),
    async retry(messageId) {
      const { duplicate } = await post(messageId, async () => {
        const { token, body, result } = await find(messageId);
        const { status, failedIn } = (result ?? {}) as Partial<StoredOutcome>;
        if (!status || status === "completed" || !body) {
          const why = !status ? "has not ended" : status === "completed" ? "has completed" : "is no longer stored";
          throw new CodexError("action_refused", `The message ${JSON.stringify(messageId.slice(0, 100))} ${why}.`);
        }
        const again = postingOf({ ...(body as MessageBody), at: undefined, failedIn }, await store.data(id, token));
        // The first keeps its id used up, unless the model never saw it.
        return (result as StoredOutcome).isUnseen ? again : { ...again, uniqueKey: `retry of ${token}` };
      });
      return { id: messageId, duplicate };
    },
    compact: (options = {}) =>
      waitFor(async () => {
        checkOptions(options, { signal: "signal", timeoutMs: "limit" }, "compact");
        return task(
          { type: "compact", timeoutMs: Math.min(options.timeoutMs ?? 300_000, Number.MAX_SAFE_INTEGER) },
          options.signal,
        );
      }),
    heartbeat: (options = {}) =>
      waitFor(async () => {
        checkOptions(options, { signal: "signal", prompt: "string" }, "heartbeat");
        return task({ type: "heartbeat", prompt: options.prompt ?? "Heartbeat." }, options.signal);
      }),
    reseed: () => waitForValue(outputOf<void>(task({ type: "reseed" }))),
    undo: () => waitForValue(outputOf<Undone>(task({ type: "undo" }))),
    reset: () => waitForValue(outputOf<void>(task({ type: "reset" }))),
    forget: () => waitForValue(outputOf<void>(task({ type: "forget" }))),
    stop: () => waitForValue(control<void>(() => ({ type: "stop" }))),
    configure: (settings) =>
      control(async () => {
        await checkSettings(settings);
        await checkModel(settings);
        if (settings.sandbox) await profiles.checkSandbox(calls, settings.sandbox);
        const changes = Object.entries(storable(settings)).map(([name, value]) => [name, value ?? null]);
        return { type: "configure", changes: Object.fromEntries(changes) };
      }),
    async status() {
      await hosting.flush(id);
      const { state = "idle", waiting = 0, stored } = (await store.conversation(id)) ?? {};
      const { thread, branch, settings, usage, damage } = (stored as State | undefined) ?? NEW_STATE;
      if (damage) throw new CodexError("store_damaged", damage);
      const locked = branch && { model: undefined, effort: undefined, branchOf: branch.sourceId };
      return { ...(await profiles.settings(calls, settings)), state, waiting, usage, threadId: thread?.id, ...locked };
    },
    async transcript(query) {
      await hosting.flush(id);
      await storedState(services, id);
      return transcriptPage({ records: (range) => store.records(id, range) }, query);
    },
  };
}
