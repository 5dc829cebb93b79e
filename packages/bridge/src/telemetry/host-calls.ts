import { Log, type Logger, type Redact, withDeadline } from "@codex-harness/internal";
import type { Sender } from "@codex-harness/runtime";
import type { Hooks, Observed, Observer } from "../api/hooks.js";
import type { Host, NoticeBody } from "../api/host.js";
import type { BlockingCalls } from "./blocking.js";
import type { SecretAnswers } from "./secret-answers.js";
import type { ConversationSpans } from "./spans.js";

export interface HostSide {
  blocking: BlockingCalls;
  host: Host;
  hooks: Hooks;
  hookTimeoutMs: number;
  logger: Logger | undefined;
  /** Hides credentials. */
  redact: Redact;
  secrets: SecretAnswers;
  spans: ConversationSpans | undefined;
}

/** One conversation's way to the host. No failure of the host's gets back through it unasked. */
export class HostCalls {
  readonly conversationId: string;
  readonly host: Host;
  readonly hooks: Hooks;
  readonly log: Log;
  /** Absent without a tracer. */
  readonly spans: ConversationSpans | undefined;
  readonly #side: HostSide;

  constructor(conversationId: string, side: HostSide) {
    this.conversationId = conversationId;
    this.host = side.host;
    this.hooks = side.hooks;
    this.log = new Log(side.logger, (text) => side.redact(this.hideAnswers?.(text) ?? text));
    this.spans = side.spans;
    this.#side = side;
  }

  /** Hides this conversation's answers to secret questions. Absent while it has had none. */
  get hideAnswers(): Redact | undefined {
    return this.#side.secrets.inConversation(this.conversationId);
  }

  /** Runs a function of the host's that the conversation waits for. */
  blocking<Value>(name: string, call: () => Value | Promise<Value>): Promise<Value> {
    return this.#side.blocking.run(this.conversationId, name, call);
  }

  /** Logs what a bot must not be silent about. What neither the logger nor the host hears is a process warning. */
  alert(level: "warn" | "error", message: string, isHeard: boolean): void {
    const { logger } = this.#side;
    const heardAt = [level, "warn", "error"].find((one) => logger?.[one as typeof level]) as typeof level | undefined;
    if (heardAt) this.log.write(heardAt, message);
    else if (!isHeard) process.emitWarning(this.log.redact(message), "CodexHarnessWarning");
  }

  /** Keeps an answer to a secret question out of all that we write, should the model repeat it. */
  hide(secret: string, threadId: string): void {
    this.#side.secrets.add(this.conversationId, secret);
    this.claimThread(threadId);
  }

  claimThread(threadId: string): void {
    this.#side.secrets.claimThread(threadId, this.conversationId);
  }

  runHook<Value>(
    what: string,
    signal: AbortSignal | undefined,
    hook: (signal: AbortSignal) => Value | Promise<Value>,
  ): Promise<Value> {
    return withDeadline(what, { timeoutMs: this.#side.hookTimeoutMs, signal }, hook);
  }

  /** An observer gets a copy and is not waited for, so it can neither change nor break a turn. */
  observe<Name extends Observer>(name: Name, sender: Sender | undefined, event: Observed<Name>): void {
    const observer = this.hooks[name] as ((event: object) => unknown) | undefined;
    const { conversationId } = this;
    if (observer)
      this.log.guard(name, (one) => observer.call(this.hooks, copyOf(one)), { ...event, conversationId, sender });
  }

  notify(notice: NoticeBody): void {
    const isHeard = this.host.onNotice !== undefined;
    if (notice.type === "retrying")
      this.alert("warn", `A turn will be tried again. ${notice.error.message}`, isHeard || notice.attempt > 1);
    else if (notice.type === "workspaceMoved") this.alert("warn", notice.message, isHeard);
    else if (notice.type === "deliveryFailed" || notice.type === "storeFailed")
      this.alert("error", notice.error.message, isHeard);
    else if ("error" in notice)
      this.log.write(notice.type === "decisionExpired" ? "info" : "error", notice.error.message);
    this.log.guard("host.onNotice", (one) => this.host.onNotice?.(one), {
      ...notice,
      conversationId: this.conversationId,
    });
  }
}

/** Unlike `structuredClone`, it keeps an error's class and code. */
function copyOf<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(copyOf) as Value;
  if (typeof value !== "object" || value === null || value instanceof Error) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, copyOf(inner)])) as Value;
}
