import type { Tracing } from "@codex-harness/runtime/internal";
import type { InContext } from "../state/active-turn.js";
import type { Job, JobTrace, Outgoing } from "../state/work.js";

/** The spans around one conversation's turns. Each job carries its trace, so they join on whichever host makes them. */
export class ConversationSpans {
  readonly #tracing: Tracing;
  readonly #attributes: Record<string, string>;

  constructor(tracing: Tracing, conversationId: string) {
    this.#tracing = tracing;
    this.#attributes = { "codex_harness.conversation.id": conversationId };
  }

  /** Spans the posting of a job, and gives `post` the trace to store with it. */
  send<Value>(jobId: string, post: (trace: JobTrace | undefined) => Promise<Value>): Promise<Value> {
    const attributes = { ...this.#attributes, "messaging.message.id": jobId };
    return this.#tracing.span("send", { attributes, kind: "PRODUCER" }, ({ trace }) =>
      post(trace && { ...trace, postedAt: Date.now() }),
    );
  }

  /** Records the wait of each job that has left the line. It may have begun in another process. */
  leaveLine(before: Job[], after: Job[]): void {
    if (before === after) return;
    const waiting = new Set(after.map(({ id }) => id));
    for (const { id, trace } of before) {
      if (!trace || waiting.has(id)) continue;
      const attributes = { ...this.#attributes, "messaging.message.id": id };
      const startTime = Math.min(trace.postedAt, Date.now());
      this.#tracing.start("wait_in_line", { attributes, parent: trace, startTime }).end();
    }
  }

  /** That async context, with the job's span active in it. */
  inTraceOf({ trace }: Job, inContext: InContext): InContext {
    return (work) => inContext(() => this.#tracing.within(trace, work));
  }

  /** Switches to that async context, and takes the active span along. */
  carry<Value>(inContext: InContext, work: () => Value): Value {
    const active = this.#tracing.active();
    return inContext(() => this.#tracing.within(active, work));
  }

  ask<Value>(kind: string, wait: () => Promise<Value>): Promise<Value> {
    return this.#tracing.span(`ask ${kind}`, { attributes: this.#attributes }, wait);
  }

  deliver<Value>({ id, failures, trace }: Outgoing, attempt: () => Promise<Value>): Promise<Value> {
    const attributes = { ...this.#attributes, "messaging.message.id": id, "codex_harness.attempt": failures + 1 };
    return this.#tracing.span("deliver", { attributes, parent: trace }, attempt);
  }
}
