import type { Tracing } from "@codex-harness/runtime/internal";
import type { Command, CommandTrace } from "../state/commands.js";
import type { Outgoing } from "../state/state.js";

export type InContext = <Value>(callback: () => Value) => Value;

/** The spans around one conversation's turns. Each job carries its trace, so they join on whichever host makes them. */
export class ConversationSpans {
  readonly #tracing: Tracing;
  readonly #attributes: Record<string, string>;

  constructor(tracing: Tracing, conversationId: string) {
    this.#tracing = tracing;
    this.#attributes = { "codex_harness.conversation.id": conversationId };
  }

  /** Spans the posting of a job, and gives `post` the trace to store with it. */
  send<Value>(jobId: string, post: (trace: CommandTrace | undefined) => Promise<Value>): Promise<Value> {
    const attributes = { ...this.#attributes, "messaging.message.id": jobId };
    return this.#tracing.span("send", { attributes, kind: "PRODUCER" }, ({ trace }) =>
      post(trace && { ...trace, postedAt: Date.now() }),
    );
  }

  /** Records the wait of each command that has left the line. It may have begun in another process. */
  leaveLine(before: Command[], after: Command[]): void {
    const waiting = new Set(after);
    for (const command of before) {
      const { trace } = command;
      if (!trace || waiting.has(command)) continue;
      const attributes = { ...this.#attributes, "messaging.message.id": "id" in command ? command.id : command.token };
      const startTime = Math.min(trace.postedAt, Date.now());
      this.#tracing.start("wait_in_line", { attributes, parent: trace, startTime }).end();
    }
  }

  /** That async context, with the job's span active in it. */
  inTraceOf({ trace }: Command, inContext: InContext): InContext {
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

  deliver<Value>({ id, trace }: Outgoing, failures: number, attempt: () => Promise<Value>): Promise<Value> {
    const attributes = { ...this.#attributes, "messaging.message.id": id, "codex_harness.attempt": failures + 1 };
    return this.#tracing.span("deliver", { attributes, parent: trace }, attempt);
  }
}
