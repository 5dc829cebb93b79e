import { Log, type Logger, type Redact, withDeadline } from "@codex-harness/internal";
import type { Sender } from "@codex-harness/runtime";
import type { Hooks, Observed, Observer } from "../api/hooks.js";
import type { Host, NoticeBody } from "../api/host.js";
import type { SecretAnswers } from "./secret-answers.js";
import type { ConversationSpans } from "./spans.js";

export interface HostParts {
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
  /** Hides this conversation's answers to secret questions. */
  readonly hideAnswers: Redact;
  /** Absent without a tracer. */
  readonly spans: ConversationSpans | undefined;
  readonly #parts: HostParts;

  constructor(conversationId: string, parts: HostParts) {
    this.conversationId = conversationId;
    this.host = parts.host;
    this.hooks = parts.hooks;
    this.hideAnswers = parts.secrets.inConversation(conversationId);
    this.log = new Log(parts.logger, (text) => parts.redact(this.hideAnswers(text)));
    this.spans = parts.spans;
    this.#parts = parts;
  }

  /** Keeps an answer to a secret question out of all that we write, should the model repeat it. */
  hide(secret: string, threadId: string): void {
    this.#parts.secrets.add(this.conversationId, secret);
    this.claimThread(threadId);
  }

  claimThread(threadId: string): void {
    this.#parts.secrets.claimThread(threadId, this.conversationId);
  }

  runHook<Value>(
    what: string,
    signal: AbortSignal | undefined,
    hook: (signal: AbortSignal) => Value | Promise<Value>,
  ): Promise<Value> {
    return withDeadline(what, { timeoutMs: this.#parts.hookTimeoutMs, signal }, hook);
  }

  /** An observer gets a copy and is not waited for, so it can neither change nor break a turn. */
  observe<Name extends Observer>(name: Name, sender: Sender | undefined, event: Observed<Name>): void {
    const observer = this.hooks[name] as ((event: object) => unknown) | undefined;
    const { conversationId } = this;
    if (observer)
      this.log.guard(name, (one) => observer.call(this.hooks, copyOf(one)), { ...event, conversationId, sender });
  }

  notify(notice: NoticeBody): void {
    if ("error" in notice) this.log.write(notice.type === "decisionExpired" ? "info" : "error", notice.error.message);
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
