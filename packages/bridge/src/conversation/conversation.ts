import type { Input } from "@codex-harness/runtime";
import { type Diagnostics, type DiagnosticsOptions, diagnose } from "../diagnostics/diagnostics.js";
import type { TranscriptPage, TranscriptQuery } from "../mirror/entries.js";
import type { Settings } from "../options.js";
import type { Actors } from "./actors.js";
import type { HeartbeatOutcome } from "./heartbeat.js";
import { type ChatOutcome, failedToStart } from "./outcome.js";

/** Settings hold for this message only. With any but `queueMode`, it gets a turn of its own. */
export interface SendOptions extends Settings {
  /** Takes the message back or, once a turn has it, interrupts that turn. */
  signal?: AbortSignal;
}

export interface CompactOptions {
  signal?: AbortSignal;
  /** Default: 300,000. */
  timeoutMs?: number;
}

export interface HeartbeatOptions {
  /** Default: "Heartbeat." */
  prompt?: string;
  signal?: AbortSignal;
}

/** A handle on one conversation. It holds no state, so make one whenever you need it. */
export interface Conversation {
  readonly id: string;
  /** Resolves with the outcome of the turn that took the message up, once its reply is stored and delivered. It never rejects. */
  send(input: Input, options?: SendOptions): Promise<ChatOutcome>;
  /** Has Codex compact the thread, after the work that is in line. It succeeded only if `status` is `completed`. */
  compact(options?: CompactOptions): Promise<ChatOutcome>;
  /** Gives the agent a turn of its own, after the work that is in line. Only a notification is delivered. */
  heartbeat(options?: HeartbeatOptions): Promise<HeartbeatOutcome>;
  /** Asks for approval and sends Codex's logs of this conversation to OpenAI, or writes a local bundle, or both. */
  diagnostics(note: string, options?: DiagnosticsOptions): Promise<Diagnostics>;
  /** After the work that is in line, goes on in a new thread that is seeded from the transcript. */
  reseed(): Promise<void>;
  /** Interrupts the turn, and gives each waiting message back as `undelivered`. */
  stop(): Promise<void>;
  /** Stops, and begins again with an empty thread. The transcript and the settings stay. */
  reset(): Promise<void>;
  /** Stops, and removes the conversation from the store. Codex keeps its own record of the thread. */
  forget(): Promise<void>;
  /** Changes settings from the next turn on, and stores them. `undefined` goes back to the bridge's default. */
  configure(changes: Settings): Promise<void>;
  /** The settings in force, the thread once there is one, and for a branch its source. */
  status(): Promise<Settings & { threadId?: string; branchOf?: string }>;
  transcript(query?: TranscriptQuery): Promise<TranscriptPage>;
}

export function conversationOf(id: string, actors: Actors): Conversation {
  return {
    id,
    send: (input, options = {}) => actors.with(id, (actor) => actor.send(input, options)).catch(failedToStart),
    compact: (options = {}) => actors.with(id, (actor) => actor.compact(options)).catch(failedToStart),
    heartbeat: (options = {}) => actors.with(id, (actor) => actor.heartbeat(options)).catch(failedToStart),
    diagnostics: (note, options = {}) => actors.with(id, ({ scope }) => diagnose(scope, note, options)),
    reseed: () => actors.with(id, (actor) => actor.reseed()),
    stop: () => actors.with(id, (actor) => actor.stop()),
    reset: () => actors.with(id, (actor) => actor.reset()),
    forget: () => actors.with(id, (actor) => actor.forget()),
    configure: (changes) => actors.with(id, (actor) => actor.configure(changes)),
    status: () =>
      actors.with(id, async (actor) => {
        const { thread, branch } = await actor.scope.binding.read();
        const locked = branch && { model: undefined, effort: undefined, branchOf: branch.sourceId };
        return { ...(await actor.settings()), threadId: thread?.id, ...locked };
      }),
    transcript: (query) => actors.with(id, ({ scope }) => scope.recorded().then(() => scope.mirror.page(query))),
  };
}
