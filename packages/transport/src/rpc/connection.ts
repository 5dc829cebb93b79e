import { checkKinds, deferred, Log, type Logger, redactor, type Shape } from "@codex-harness/internal";
import {
  type ClientMethod,
  CodexError,
  type NotificationMethod,
  type ParamsOf,
  PINNED_PROTOCOL,
  type Protocol,
  type RequestId,
  type ResultOf,
  type ServerMethod,
} from "@codex-harness/protocol";
import type { Channel, Frame, OversizedFrame } from "../framing/channel.js";
import { Answers, type AnyRequestHandler, type RequestContext, refusal } from "./answers.js";
import { Calls, type RequestOptions } from "./calls.js";
import { Checks, type Drift } from "./checks.js";
import { MAX_IN_FLIGHT, Outbox } from "./outbox.js";
import { checkProtocol, type RequestArguments, type RequestHandler, type TypedCalls } from "./typed.js";
import { decode, decodeAfterNoise, encode, envelopeOf, type Message, type TraceContext } from "./wire.js";

export interface Traffic {
  direction: "sent" | "received";
  message: Message;
}

export interface ConnectionOptions {
  /** What `codex-harness generate` wrote for your Codex. Default: the pinned protocol. */
  protocol?: Protocol;
  logger?: Logger;
  /** Hears what Codex sends that the protocol lacks, before it is delivered. */
  onDrift?: (drift: Drift) => void;
  /** Sees every message in both directions, secrets and all. It must not change them. */
  onTraffic?: (traffic: Traffic) => void;
  /** The deadline of each request. Default: 60,000. */
  requestTimeoutMs?: number;
  /** How long a handler may take over a server request before it is refused. Default: 300,000. */
  answerTimeoutMs?: number;
  /** Further requests wait their turn. Default: 64. */
  maxInFlight?: number;
}

export interface Notification {
  method: string;
  params: unknown;
}

export const CONNECTION_OPTIONS: Shape<ConnectionOptions> = {
  protocol: "object",
  logger: "other",
  onDrift: "function",
  onTraffic: "function",
  requestTimeoutMs: "limit",
  answerTimeoutMs: "limit",
  maxInFlight: "limit",
};

const NO_SUCH_METHOD = "codex-harness/none";

/** JSON-RPC with one Codex app-server. Once it has ended it is never revived. */
export class Connection implements TypedCalls, AsyncDisposable {
  /** For the other codex-harness packages. */
  readonly log: Log;
  /** When Codex was last heard from, on the clock of `performance.now()`. */
  lastReadAt: number = performance.now();
  /** Gives the `trace` of a request that names none. */
  activeTrace: (() => TraceContext | undefined) | undefined;
  /** @internal Has the last word on the params of each request. */
  completeParams: (method: string, params: unknown) => unknown = (_, params) => params;
  readonly #channel: Channel;
  readonly #outbox: Outbox;
  readonly #checks: Checks;
  readonly #calls: Calls;
  readonly #answers: Answers;
  readonly #tap: ConnectionOptions["onTraffic"];
  readonly #ending = new AbortController();
  readonly #closed = deferred<CodexError>();
  /** Replaced on each change, so that a listener may come or go during a fan-out. */
  #listeners: ((notification: Notification) => unknown)[] = [];

  constructor(channel: Channel, options: ConnectionOptions = {}, log?: Log) {
    checkKinds(options, CONNECTION_OPTIONS);
    checkProtocol(options.protocol);
    const { requestTimeoutMs = 60_000, answerTimeoutMs = 300_000, maxInFlight = MAX_IN_FLIGHT } = options;
    this.log = log ?? new Log(options.logger, redactor(process.env));
    this.#channel = channel;
    const { onTraffic } = options;
    this.#tap = onTraffic && ((traffic) => this.log.guard("onTraffic", onTraffic, traffic));
    const send = (frame: string): Promise<void> | undefined => {
      this.#tap?.({ direction: "sent", message: JSON.parse(frame) });
      return channel.send(frame);
    };
    this.#outbox = new Outbox({ send, maxSendBytes: channel.maxSendBytes }, maxInFlight);
    this.#checks = new Checks(this.log, options.protocol ?? PINNED_PROTOCOL, options.onDrift);
    const parts = { outbox: this.#outbox, checks: this.#checks, log: this.log };
    this.#calls = new Calls({ ...parts, timeoutMs: requestTimeoutMs });
    this.#answers = new Answers({ ...parts, timeoutMs: answerTimeoutMs });
    void this.#read();
  }

  /** Resolves to the first cause of the end, once the peer is gone. It never rejects. */
  get closed(): Promise<CodexError> {
    return this.#closed.promise;
  }

  /** Aborts with that cause as soon as the connection takes no more requests. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  get protocol(): Protocol {
    return this.#checks.protocol;
  }

  /** A field that fits neither the pin nor the connection's protocol fails the call before anything is written. */
  request<Method extends ClientMethod>(
    method: Method,
    ...[params, options = {}]: RequestArguments<Method>
  ): Promise<ResultOf<Method>> {
    return this.#call(method, params, options, () => this.#checks.requireParams(method, params)) as Promise<
      ResultOf<Method>
    >;
  }

  /** For methods and fields that the protocol lacks. */
  requestUnchecked(method: string, params?: unknown, options: RequestOptions = {}): Promise<unknown> {
    return this.#call(method, params, { needs: [], ...options });
  }

  /** Whether the server takes requests of this method. The method is not run. */
  async supports(method: string, options: Pick<RequestOptions, "signal" | "timeoutMs"> = {}): Promise<boolean> {
    if (!this.#calls.served) {
      await this.requestUnchecked(NO_SUCH_METHOD, {}, options).catch((error) => {
        if (error.code !== "unsupported") throw error;
      });
    }
    if (this.#calls.served) return this.#calls.served.includes(method);
    throw new CodexError("invalid_reply", `The server answered ${NO_SUCH_METHOD}, so its methods cannot be told.`);
  }

  /** `request`, `onNotification` and `onRequest`, typed and validated by this protocol alone. */
  typedBy<P extends Protocol>(protocol: P): TypedCalls<P> {
    const calls: TypedCalls<Protocol> = {
      request: (method, ...[params, options = {}]) =>
        this.#call(method, params, options, () => this.#checks.requireParams(method, params, protocol)),
      onNotification: (method, listener) =>
        this.onAnyNotification((seen) => seen.method === method && listener(seen.params)),
      onRequest: (method, handler) => this.onAnyRequest(this.handlerFor(method, handler, protocol)),
    };
    return calls as TypedCalls<P>;
  }

  /** For the other codex-harness packages: a handler of one method, whose answers must fit the protocol. */
  handlerFor(
    method: string,
    handler: (params: never, context: RequestContext) => unknown,
    protocol: Protocol = this.protocol,
  ): AnyRequestHandler {
    return async (request, context) => {
      const result = request.method === method ? await handler(request.params as never, context) : undefined;
      if (result !== undefined) await this.#checks.requireAnswer(method, result, protocol);
      return result;
    };
  }

  notify(method: "initialized"): void {
    if (!this.signal.aborted) this.#outbox.post(encode({ method }));
  }

  /** Each `on…` method returns a function that removes what it added. */
  onNotification<Method extends NotificationMethod>(
    method: Method,
    listener: (params: ParamsOf<Method>) => unknown,
  ): () => void {
    return this.onAnyNotification((seen) => seen.method === method && listener(seen.params as ParamsOf<Method>));
  }

  /** Also hears methods that the protocol lacks. Listeners are never waited for. */
  onAnyNotification(listener: (notification: Notification) => unknown): () => void {
    this.#listeners = [...this.#listeners, listener];
    return () => {
      this.#listeners = this.#listeners.filter((other) => other !== listener);
    };
  }

  /** Handlers are asked in the order they were added. A throw, a bad answer or no answer in time is a refusal. */
  onRequest<Method extends ServerMethod>(method: Method, handler: RequestHandler<Method>): () => void {
    return this.onAnyRequest(this.handlerFor(method, handler, PINNED_PROTOCOL));
  }

  onAnyRequest(handler: AnyRequestHandler): () => void {
    this.#answers.handlers.add(handler);
    return () => void this.#answers.handlers.delete(handler);
  }

  /** Rejects what is pending with `cause`, ends the channel and waits until the peer is gone. */
  async close(cause = new CodexError("connection_closed", "The connection to Codex was closed.")): Promise<void> {
    this.#end(cause);
    await this.#channel.close();
    await this.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #call(method: string, params: unknown, options: RequestOptions, check?: () => Promise<void>): Promise<unknown> {
    const trace = options.trace ?? this.activeTrace?.();
    return this.#calls.make(method, this.completeParams(method, params), { ...options, trace }, check);
  }

  #end(cause: CodexError): void {
    if (this.signal.aborted) return;
    this.#outbox.stop();
    this.#calls.end(cause);
    this.#ending.abort(cause);
    this.#answers.end(cause);
  }

  async #read(): Promise<void> {
    await this.#channel.read((frames) => {
      this.lastReadAt = performance.now();
      return this.#receiveFrom(frames, 0);
    });
    this.#end(await this.#channel.close());
    this.#closed.resolve(this.signal.reason);
  }

  /** Waits only for a validator to load, which keeps the frames in order. */
  #receiveFrom(frames: Frame[], start: number): Promise<void> | undefined {
    for (let index = start; index < frames.length; index++) {
      try {
        const loading = this.#receive(frames[index] as Frame);
        if (loading) return loading.catch(this.#skip).then(() => this.#receiveFrom(frames, index + 1));
      } catch (error) {
        this.#skip(error);
      }
    }
    return undefined;
  }

  readonly #skip = (error: unknown): void => this.log.failure("Reading a frame", error);

  #receive(frame: Frame): Promise<void> | undefined {
    if (typeof frame !== "string") return void this.#refuseOversized(frame);
    const message = decode(frame) ?? this.#recover(frame);
    if (message) this.#tap?.({ direction: "received", message });
    const { id, method, params } = message ?? {};
    const hasId = id !== undefined && id !== null;
    if (message && typeof method === "string") {
      const loading = this.#checks.inspect(hasId ? "serverRequest" : "notification", method, params);
      return loading ? loading.then(() => this.#deliver(message)) : void this.#deliver(message);
    }
    if (message && hasId && method === undefined) return this.#calls.answer(id, message);
    if (hasId) this.#outbox.post(encode({ id, error: { code: -32600, message: "method must be a string" } }));
    // The line itself is not logged, since noise can hold anything.
    this.log.write("warn", `Skipped a line of ${frame.length} characters that is not a JSON-RPC message.`);
    return undefined;
  }

  #recover(line: string): Message | undefined {
    const message = decodeAfterNoise(line);
    if (message) this.log.write("warn", "Skipped noise in front of a JSON-RPC message.");
    return message;
  }

  #deliver(message: Message): void {
    const { id, method, params } = message as Message & Notification;
    if (id !== undefined && id !== null) {
      if (!this.signal.aborted) this.#answers.open(id, method, params);
      return;
    }
    if (method === "serverRequest/resolved") this.#answers.withdraw((params as { requestId: RequestId })?.requestId);
    if (method === "turn/completed") this.#answers.endTurn((params as { turn?: { id?: string } })?.turn?.id ?? "");
    for (const listener of this.#listeners) this.log.guard("A listener", listener, message as Notification);
  }

  #refuseOversized(frame: OversizedFrame): void {
    const { id, method } = envelopeOf(frame);
    const past = `is larger than the limit of ${frame.limit} bytes (maxFrameBytes)`;
    this.log.write("error", `Dropped ${typeof method === "string" ? method : "a reply"}, which ${past}.`);
    if (id === undefined || id === null) return;
    if (method !== undefined) return this.#outbox.post(refusal(id, String(method)));
    this.#calls.fail(id, (call) => {
      const message = `Codex's reply to ${call} ${past}. Ask for less at a time.`;
      return new CodexError("frame_too_large", message, { details: { method: call, limit: frame.limit } });
    });
  }
}
