import { randomUUID } from "node:crypto";
import { after, checkOptions, deferred, messageOf, onAbort } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Sender } from "@codex-harness/runtime";
import type { ApprovalDecision } from "../api/host.js";
import type { Decider, Question } from "../api/question.js";
import type { Verdict } from "../state/commands.js";
import type { OpenDecision } from "../state/state.js";
import type { HostCalls } from "../telemetry/host-calls.js";

/** What a decision needs of the turn that asks. */
export interface Asker {
  readonly sender: Sender | undefined;
  /** Whether the turn runs on without this connection, so that its open decisions still stand. */
  readonly isSuspended: boolean;
  /** Commits that a decision is open, unless it has been since before an attach. `close` says that it is over. */
  openDecision(decision: OpenDecision): Promise<OpenDecision & { close(isAnswered: boolean): Promise<void> }>;
}

/** Whether this person may settle a request of that sender's. */
export function mayDecide(sender: Sender | undefined, by: Decider = {}): boolean {
  checkOptions(by, { sender: "object", anyone: "boolean" });
  if (!sender || by.anyone) return true;
  if (typeof by.sender?.id === "string") return by.sender.id === sender.id;
  const advice = "Pass who clicked, as { sender: { id } } with a string for the id, or { anyone: true }.";
  throw new CodexError("invalid_option", `The request belongs to its sender. ${advice}`);
}

export interface ShownDecision<Value> {
  id: string;
  /** Aborts once it is settled or has expired. */
  signal: AbortSignal;
  /** Only the first call counts, and returns true. */
  settle(value: Value | undefined): boolean;
}

/** How an open decision is answered from outside. */
export interface Handle {
  decide?(decision: ApprovalDecision): boolean;
  question?: Question;
}

export interface DecisionPlan<Value> {
  kind: OpenDecision["kind"];
  /** The same when Codex repeats the request. */
  key: string;
  signal: AbortSignal | undefined;
  /** Gives the handle, and what shows the decision to the host. A failure of that leaves it undecided. */
  prepare(showing: ShownDecision<Value>): { handle: Handle; show(): unknown };
}

/** The approvals and questions of one bridge that wait for a person. */
export class Decisions {
  readonly #timeoutMs: number;
  readonly #open = new Map<string, Handle & { sender: Sender | undefined }>();

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  get(id: string): (Handle & { sender: Sender | undefined }) | undefined {
    return this.#open.get(id);
  }

  /** Whether this call settled it. */
  settle(id: string, verdict: Verdict): boolean {
    const handle = this.#open.get(id);
    return (
      ("decision" in verdict
        ? handle?.decide?.(verdict.decision)
        : handle?.question?.answer(verdict.reply, { anyone: true })) ?? false
    );
  }

  questionsOf(conversationId: string): Question[] {
    return [...this.#open.values()].flatMap(({ question }) =>
      question?.conversationId === conversationId ? question : [],
    );
  }

  /** Resolves to nothing when it has expired, or could not be shown. */
  ask<Value>(calls: HostCalls, asker: Asker, plan: DecisionPlan<Value>): Promise<Value | undefined> {
    const wait = (): Promise<Value | undefined> => this.#wait(calls, asker, plan);
    return calls.spans?.ask(plan.kind, wait) ?? wait();
  }

  async #wait<Value>(calls: HostCalls, asker: Asker, plan: DecisionPlan<Value>): Promise<Value | undefined> {
    const { kind, key, signal } = plan;
    const { id, verdict, close } = await asker.openDecision({ id: randomUUID(), kind, key, sender: asker.sender });
    let stands = false;
    const [result, over] = [deferred<Value | undefined>(), new AbortController()];
    const settle = (value: Value | undefined): boolean => {
      if (!this.#open.delete(id)) return false;
      result.resolve(value);
      over.abort();
      return true;
    };
    const expire = (error: CodexError): void => {
      if (settle(undefined)) calls.notify({ type: "decisionExpired", id, kind, error });
    };
    if (signal?.aborted) {
      stands = asker.isSuspended;
      result.resolve(undefined);
    } else {
      const { handle, show } = plan.prepare({ id, signal: over.signal, settle });
      this.#open.set(id, { ...handle, sender: asker.sender });
      const timeoutMs = this.#timeoutMs;
      const late = (): void =>
        expire(new CodexError("request_timeout", `The ${kind} had no answer within ${timeoutMs} ms.`));
      onAbort(over.signal, after(timeoutMs, late));
      const withdrawn = (): void => {
        if (asker.isSuspended) stands = settle(undefined);
        else expire(new CodexError("aborted", `The ${kind}'s turn has ended.`));
      };
      // A connection that drops withdraws its requests a moment before it says that it has ended.
      onAbort(
        over.signal,
        onAbort(signal, () => queueMicrotask(withdrawn)),
      );
      (async () => (verdict ? this.settle(id, verdict) : show()))().catch((error) => {
        if (settle(undefined))
          calls.log.write("error", `host.${kind === "approval" ? "approve" : "ask"} failed: ${messageOf(error)}`);
      });
    }
    const value = await result.promise;
    if (!stands) await close(value !== undefined);
    return value;
  }
}
