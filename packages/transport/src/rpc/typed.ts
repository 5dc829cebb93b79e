import {
  type ClientMethod,
  CodexError,
  type NotificationMethod,
  type ParamsOf,
  type PinnedProtocol,
  type Protocol,
  type ResultOf,
  type ServerMethod,
} from "@codex-harness/protocol";
import type { RequestContext } from "./answers.js";
import type { RequestOptions } from "./calls.js";

/** The params may be left out where the method takes none. */
export type RequestArguments<Method extends ClientMethod<P>, P extends Protocol = PinnedProtocol> =
  undefined extends ParamsOf<Method, P>
    ? [params?: ParamsOf<Method, P>, options?: RequestOptions]
    : [params: ParamsOf<Method, P>, options?: RequestOptions];

/** Returning `undefined` passes the request on to the next handler, and in the end to the refusal. */
export type RequestHandler<Method extends ServerMethod<P>, P extends Protocol = PinnedProtocol> = (
  params: ParamsOf<Method, P>,
  context: RequestContext,
) => ResultOf<Method, P> | undefined | Promise<ResultOf<Method, P> | undefined>;

/** The calls of a connection that go by a method's name, typed and validated by one protocol. */
export interface TypedCalls<P extends Protocol = PinnedProtocol> {
  request<Method extends ClientMethod<P>>(
    method: Method,
    ...rest: RequestArguments<Method, P>
  ): Promise<ResultOf<Method, P>>;
  onNotification<Method extends NotificationMethod<P>>(
    method: Method,
    listener: (params: ParamsOf<Method, P>) => unknown,
  ): () => void;
  onRequest<Method extends ServerMethod<P>>(method: Method, handler: RequestHandler<Method, P>): () => void;
}

export function checkProtocol(protocol: Protocol | undefined): void {
  if (protocol === undefined || (typeof protocol?.version === "string" && protocol.methods?.clientRequest)) return;
  const advice = 'Give the export named protocol of the index.js that "codex-harness generate" wrote.';
  throw new CodexError("invalid_option", `protocol is not a generated protocol. ${advice}`);
}
