import type { Log } from "@codex-harness/internal";
import { after, deferred } from "@codex-harness/internal";
import { CodexError, type Reply, type RequestId, refusalFor } from "@codex-harness/protocol";
import type { Checks } from "./checks.js";
import type { Outbox } from "./outbox.js";
import { encode } from "./wire.js";

export interface RequestContext {
  /** Aborts when no answer is wanted any more: time is up, Codex withdrew the request, or its turn ended. */
  signal: AbortSignal;
}

export interface AnyRequest {
  method: string;
  params: unknown;
  /** Resolves once the request is answered, refused or withdrawn. */
  settled: Promise<void>;
  /** Sends no reply at all. A shared server asks every subscriber, and takes the first reply. */
  abstain(): void;
}

export type AnyRequestHandler = (request: AnyRequest, context: RequestContext) => unknown;

interface Pending {
  method: string;
  turnId: unknown;
  /** The first call wins. Without a frame, nothing is sent. */
  settle(frame: string | undefined, reason?: CodexError): void;
}

/** The requests that Codex has made and that we have not answered. Each is settled once. */
export class Answers {
  readonly handlers: Set<AnyRequestHandler> = new Set();
  readonly #outbox: Outbox;
  readonly #checks: Checks;
  readonly #log: Log;
  readonly #timeoutMs: number;
  readonly #open = new Map<RequestId, Pending>();

  constructor(parts: { outbox: Outbox; checks: Checks; log: Log; timeoutMs: number }) {
    this.#outbox = parts.outbox;
    this.#checks = parts.checks;
    this.#log = parts.log;
    this.#timeoutMs = parts.timeoutMs;
  }

  open(id: RequestId, method: string, params: unknown): void {
    // A resume sends an open request again under its id. The first copy's answer serves both.
    if (this.#open.has(id)) return;
    const controller = new AbortController();
    const settled = deferred();
    const pending: Pending = {
      method,
      turnId: (params as { turnId?: unknown } | null)?.turnId,
      settle: (frame, reason) => {
        if (this.#open.get(id) !== pending) return;
        this.#open.delete(id);
        cancelTimer();
        if (frame) this.#outbox.post(frame);
        if (reason) controller.abort(reason);
        settled.resolve();
      },
    };
    this.#open.set(id, pending);
    const cancelTimer = after(this.#timeoutMs, () => {
      this.#log.write("warn", `Refused ${method}: no answer within ${this.#timeoutMs} ms.`);
      pending.settle(refusal(id, method), new CodexError("request_timeout", "The time to answer is up."));
    });
    // Deferred, so that no handler runs inside the read loop.
    Promise.resolve()
      .then(() =>
        this.#ask({ method, params, settled: settled.promise, abstain: () => this.withdraw(id) }, controller.signal),
      )
      .then((reply) => pending.settle(this.#outbox.checked(encode({ id, ...reply }))))
      .catch((error) => {
        if (!controller.signal.aborted) this.#log.failure(`The handler of ${method}`, error);
        pending.settle(refusal(id, method));
      });
  }

  /** Codex has settled the request itself, so a reply would only be a stray. */
  withdraw(id: RequestId): void {
    this.#open.get(id)?.settle(undefined, new CodexError("aborted", "Codex withdrew the request."));
  }

  /** Codex never withdraws a call to a host tool, so the end of its turn has to. */
  endTurn(turnId: string): void {
    for (const [id, { method, settle, turnId: own }] of this.#open) {
      if (own === turnId) settle(refusal(id, method), new CodexError("aborted", "The turn ended."));
    }
  }

  end(cause: CodexError): void {
    for (const pending of this.#open.values()) pending.settle(undefined, cause);
  }

  async #ask(request: AnyRequest, signal: AbortSignal): Promise<Reply> {
    const { method } = request;
    for (const handler of [...this.handlers]) {
      if (signal.aborted) break;
      const result = await handler(request, { signal });
      if (result === undefined) continue;
      await this.#checks.requireAnswer(method, result);
      return { result };
    }
    this.#log.write("debug", `No handler answered ${method}, so it gets the default reply.`);
    return refusalFor(method);
  }
}

export function refusal(id: RequestId, method: string): string {
  return encode({ id, ...refusalFor(method) });
}
