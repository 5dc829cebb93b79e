import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { checkOptions, onAbort, warnOfUnknown } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Input } from "@codex-harness/runtime";
import type { Conversation, SendOptions, Undone } from "../api/conversation.js";
import { type ChatOutcome, failedToStart, undelivered } from "../api/outcome.js";
import type { Supervised } from "../codex/supervised.js";
import type { Profiles } from "../profile/profiles.js";
import { checkSettings, storable } from "../profile/settings.js";
import type { Task } from "../state/work.js";
import { requireRoom, SEND_OPTIONS, toMessage } from "./admission.js";
import type { Posted, Runner } from "./runner.js";
import type { Runners } from "./runners.js";
import { requireAllowed } from "./tasks.js";

export interface HandleParts {
  runners: Runners;
  profiles: Profiles;
  supervised: Supervised;
  /** Whether Codex shares our file system, unless a profile says otherwise. */
  local: boolean;
}

type TaskBody = Task extends infer One ? (One extends Task ? Omit<One, "id" | "durable"> : never) : never;

const LOCKED = "Switching the model or the effort";

/** A conversation's public methods. Each call is admitted in the order in which it was made. */
export function handleOf(
  id: string,
  { runners, profiles, supervised, local }: HandleParts,
): Omit<Conversation, "diagnostics"> {
  async function postMessage(
    input: Input,
    options: SendOptions,
    durable: boolean,
  ): Promise<Posted & { id: string; duplicate: boolean }> {
    const inContext = AsyncLocalStorage.snapshot();
    checkOptions(options, SEND_OPTIONS);
    return runners.admit(id, async (runner) => {
      const { claim, cell, calls } = runner;
      warnOfUnknown("A message", options, SEND_OPTIONS, calls.log);
      if (claim.damage) throw claim.damage;
      const first = options.id === undefined ? undefined : await runner.find(options.id);
      // The first copy's commit may still be on its way.
      if (first) return { ...first, id: options.id as string, duplicate: true, stored: cell.committed() };

      const message = await toMessage(input, options, { durable, local });
      const bound = await claim.binding.read();
      if (message.settings?.model || message.settings?.effort) await supervised.requireUnlocked(bound, LOCKED);
      if (durable) requireRoom(cell.work, message);
      const about = { id: message.id, duplicate: false };
      if (options.signal?.aborted)
        return { ...about, stored: Promise.resolve(), result: Promise.resolve(undelivered()) };
      const posted = runner.post(
        { ...message, queueMode: message.queueMode ?? bound.settings.queueMode },
        { inContext },
      );
      return { ...about, ...withdrawnOn(options.signal, runner, message.id, posted) };
    });
  }

  async function runTask(
    body: TaskBody,
    { signal, first }: { signal?: AbortSignal; first?(runner: Runner): Promise<void> } = {},
  ): Promise<ChatOutcome> {
    const inContext = AsyncLocalStorage.snapshot();
    checkOptions({ signal }, { signal: "signal" });
    const task = { ...body, id: randomUUID(), durable: false } as Task;
    const { result } = await runners.admit(id, async (runner) => {
      await first?.(runner);
      return withdrawnOn(signal, runner, task.id, runner.post(task, { inContext }));
    });
    return result;
  }

  async function outputOf<Value>(outcome: Promise<ChatOutcome>): Promise<Value> {
    const { output, error } = await outcome;
    if (error) throw error;
    return output as Value;
  }

  const stopFirst = (type: "reset" | "forget") => async (runner: Runner) => {
    await requireAllowed({ claim: runner.claim, supervised }, type);
    runner.stop({ sweep: false }).catch(() => {});
  };

  return {
    id,
    send: async (input, options = {}) =>
      postMessage(input, options, options?.id !== undefined).then(({ result }) => result, failedToStart),
    async enqueue(input, options = {}) {
      const { stored, id: messageId, duplicate } = await postMessage(input, options, true);
      await stored;
      return { id: messageId, duplicate };
    },
    async outcome(messageId) {
      checkOptions({ id: messageId ?? null }, { id: "string" });
      const found = await runners.admit(id, (runner) =>
        runner.claim.damage ? Promise.reject(runner.claim.damage) : runner.find(messageId),
      );
      if (found) return found.result;
      throw new CodexError(
        "message_not_found",
        `The conversation has had no durable message ${JSON.stringify(messageId.slice(0, 100))} in the last 7 days.`,
      );
    },
    compact: async ({ signal, timeoutMs = 300_000 } = {}) =>
      runTask({ type: "compact", timeoutMs }, { signal }).catch(failedToStart),
    heartbeat: async ({ signal, prompt = "Heartbeat." } = {}) =>
      runTask({ type: "heartbeat", prompt }, { signal }).catch(failedToStart),
    reseed: () => outputOf(runTask({ type: "reseed" })),
    undo: () => outputOf<Undone>(runTask({ type: "undo" })),
    reset: () => outputOf(runTask({ type: "reset" }, { first: stopFirst("reset") })),
    forget: () => outputOf(runTask({ type: "forget" }, { first: stopFirst("forget") })),
    async stop() {
      await (await runners.admit(id, (runner) => ({ stopped: runner.stop({ sweep: true }) }))).stopped;
    },
    configure: (changes) =>
      runners.admit(id, async ({ claim: { binding } }) => {
        await checkSettings(changes);
        if ("model" in changes || "effort" in changes) await supervised.requireUnlocked(await binding.read(), LOCKED);
        await binding.update(({ settings }) => ({ settings: { ...settings, ...storable(changes) } }));
      }),
    status: () =>
      runners.use(id, async ({ claim, calls }) => {
        const { thread, branch, settings } = await claim.binding.read();
        const locked = branch && { model: undefined, effort: undefined, branchOf: branch.sourceId };
        return { ...(await profiles.settings(calls, settings)), threadId: thread?.id, ...locked };
      }),
    transcript: (query) => runners.use(id, ({ claim }) => claim.transcribed().then(() => claim.transcript.page(query))),
  };
}

function withdrawnOn(
  signal: AbortSignal | undefined,
  runner: Runner,
  jobId: string,
  { stored, result }: Posted,
): Posted {
  const stopListening = onAbort(signal, () => runner.withdraw(jobId));
  return { stored, result: result.finally(stopListening) };
}
