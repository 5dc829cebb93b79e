import {
  abortError,
  after,
  backoffMs,
  checkOptions,
  type Log,
  messageOf,
  onAbort,
  type Shape,
} from "@codex-harness/internal";
import { CodexError, errorFromReply, methodsListedIn, type RequestId } from "@codex-harness/protocol";
import { type Checks, invalidParams } from "./checks.js";
import type { Outbox, Slot } from "./outbox.js";
import { encode, type Message, type TraceContext } from "./wire.js";

export interface RequestOptions {
  signal?: AbortSignal;
  /** Counts from the call, so it covers queueing and retries. Default: the connection's `requestTimeoutMs`. */
  timeoutMs?: number;
  /**
   * Dotted paths that the reply must have, or the call fails with `invalid_reply`.
   * Default: the top-level fields that the schema requires.
   */
  needs?: string[];
  /** The span under which Codex puts its own. */
  trace?: TraceContext;
}

interface Call extends Slot {
  method: string;
  options: RequestOptions;
  retries: number;
  cancelRetry?: () => void;
  settle(outcome: { result: unknown } | CodexError): void;
}

const REQUEST_OPTIONS: Shape<RequestOptions> = { signal: "other", timeoutMs: "limit", needs: "array", trace: "other" };
const MAX_RETRIES = 5;

/** The requests that we have made and that have not ended. */
export class Calls {
  /** Every method that the server has. It lists them when it refuses one that it lacks. */
  served: readonly string[] | undefined;
  readonly #outbox: Outbox;
  readonly #checks: Checks;
  readonly #log: Log;
  readonly #timeoutMs: number;
  readonly #open = new Map<RequestId, Call>();
  #nextId = 1;
  #ended: CodexError | undefined;
  /** Keeps requests in the order of their calls while validators load. */
  #order: Promise<void> = Promise.resolve();

  constructor(parts: { outbox: Outbox; checks: Checks; log: Log; timeoutMs: number }) {
    this.#outbox = parts.outbox;
    this.#checks = parts.checks;
    this.#log = parts.log;
    this.#timeoutMs = parts.timeoutMs;
  }

  /** If `check` rejects, nothing is sent. */
  make(method: string, params: unknown, options: RequestOptions, check?: () => Promise<void>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const { signal, timeoutMs = this.#timeoutMs } = options;
      checkOptions(options, REQUEST_OPTIONS, "a request");
      if (this.#ended) throw this.#ended;
      if (signal?.aborted) throw abortError(method, signal);
      const id = this.#nextId++;
      const call: Call = {
        method,
        options,
        frame: this.#outbox.checked(encodeRequest({ id, method, params, trace: options.trace })),
        // A stop must not wait behind the work that it is meant to stop.
        urgent: method === "turn/interrupt",
        retries: 0,
        settle: (outcome) => {
          if (!this.#open.delete(id)) return;
          cancelTimer();
          stopListening();
          call.cancelRetry?.();
          this.#outbox.release(call);
          if ("result" in outcome) resolve(outcome.result);
          else reject(outcome);
        },
      };
      this.#open.set(id, call);
      const cancelTimer = after(timeoutMs, () => call.settle(timeoutError(method, timeoutMs)));
      const stopListening = onAbort(signal, () => call.settle(abortError(method, signal)));
      this.#order = this.#order.then(check).then(
        () => void (this.#open.has(id) && this.#outbox.enqueue(call)),
        (error) => call.settle(error instanceof CodexError ? error : invalidParams(method, messageOf(error))),
      );
    });
  }

  /** Takes a reply. Returns a promise while the result is being checked. */
  answer(id: RequestId, { result, error }: Message): Promise<void> | undefined {
    const call = this.#open.get(id);
    if (!call) return void this.#log.write("warn", "Skipped a reply to no open request.");
    if (error) {
      this.served ??= methodsListedIn(call.method, error);
      return void this.#refused(call, errorFromReply(call.method, error));
    }
    const { needs } = call.options;
    if (needs && !this.#checks.watching) return void finish(call, result, missingOf(result, needs));
    return this.#checks.validator("clientRequest", call.method, "result").then(
      (validate) => {
        const issues = validate?.(result) ?? [];
        this.#checks.report(call.method, issues);
        const lacking = issues.filter(({ kind, path }) => path === "" || (kind === "missing-field" && isTop(path)));
        finish(call, result, needs ? missingOf(result, needs) : lacking.map(({ path }) => path.slice(1) || "a result"));
      },
      (cause) => call.settle(new CodexError("invalid_reply", messageOf(cause), { cause })),
    );
  }

  fail(id: RequestId, describe: (method: string) => CodexError): void {
    const call = this.#open.get(id);
    call?.settle(describe(call.method));
  }

  end(cause: CodexError): void {
    this.#ended = cause;
    for (const call of this.#open.values()) call.settle(cause);
  }

  #refused(call: Call, error: CodexError): void {
    if (error.code !== "overloaded" || call.retries >= MAX_RETRIES) return call.settle(error);
    this.#log.write("debug", `Codex is overloaded, so ${call.method} will be sent again.`);
    this.#outbox.release(call);
    call.cancelRetry?.();
    call.cancelRetry = after(backoffMs(call.retries++), () => this.#outbox.enqueue(call));
  }
}

const isTop = (path: string): boolean => path.lastIndexOf("/") === 0;

function missingOf(result: unknown, needs: string[]): string[] {
  const step = (value: unknown, key: string): unknown => (value as Record<string, unknown> | undefined)?.[key];
  return needs.filter((path) => (path.split(".").reduce(step, result) ?? "") === "");
}

function finish(call: Call, result: unknown, missing: string[]): void {
  if (missing.length === 0) return call.settle({ result });
  const message = `Codex's reply to ${call.method} lacks ${missing.join(", ")}. Run "codex-harness drift".`;
  call.settle(new CodexError("invalid_reply", message, { details: { method: call.method, missing } }));
}

function encodeRequest(request: Message & { method: string }): string {
  try {
    return encode(request);
  } catch (error) {
    throw invalidParams(request.method, messageOf(error));
  }
}

function timeoutError(method: string, timeoutMs: number): CodexError {
  const message = `Codex did not answer ${method} within ${timeoutMs} ms. It may still carry it out.`;
  return new CodexError("request_timeout", message, { details: { method, timeoutMs } });
}
