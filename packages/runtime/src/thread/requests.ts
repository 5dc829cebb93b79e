// Who answers a request of a thread or its sub-agents, in the order in which they are asked.
import { type ParamsOf, refusalFor } from "@codex-harness/protocol";
import type { RequestContext } from "@codex-harness/transport";
import type { AnyRequest } from "@codex-harness/transport/internal";
import { cannotBeGranted } from "../confinement/grants.js";
import { toApproval } from "../decisions/approvals.js";
import { askQuestion } from "../decisions/questions.js";
import type { Duty } from "../guards/duty.js";
import { callHostTool } from "../guards/host-call.js";
import type { Lane } from "./lane.js";

export const refusal = ({ method }: AnyRequest): unknown => (refusalFor(method) as { result?: unknown }).result;

export interface Asked {
  lane: Lane;
  /** The thread that asks. */
  threadId: string;
  request: AnyRequest;
  context: RequestContext;
}

/** Resolves to nothing for a request that is left to the connection's handlers. */
export function askHost(asked: Asked): Promise<unknown> | undefined {
  const { lane, threadId, request, context } = asked;
  const duty = lane.duties.of(threadId);
  const { itemId = "", host } = lane.duties.identities.ofRequest(request.method, request.params) ?? {};
  if (!host) {
    const params = itemId ? { ...(request.params as object), itemId } : request.params;
    return duty?.serve(() => answer({ ...asked, request: { ...request, params } }, duty));
  }
  const { callId } = host;
  const call = request.params as ParamsOf<"item/tool/call">;
  const run = async (on: Duty): Promise<unknown> =>
    (await askHandlers(asked, on)) ??
    callHostTool({ duties: lane.duties, duty: on, signal: context.signal }, call, { callId, itemId });
  // A resume has Codex ask again, and that can cross our reply.
  host.reply ??= duty?.serve(
    () => run(duty),
    (ask) => lane.spans?.hostTool({ ...call, callId }, context.signal, ask) ?? ask(),
  );
  return host.reply;
}

async function askHandlers({ lane, request, context }: Asked, { actor }: Duty): Promise<unknown> {
  for (const handler of [actor.handle, ...lane.handlers]) {
    const result = await handler?.(request, context);
    if (result !== undefined) return result;
  }
  return undefined;
}

async function answer(asked: Asked, duty: Duty): Promise<unknown> {
  const { lane, threadId, request, context } = asked;
  const { identities } = lane.duties;
  const { method, params } = request;
  const { signal } = context;
  const { actor } = duty;
  const approval = toApproval(request, identities.openItems(threadId));
  if (approval && lane.plan && cannotBeGranted(lane.plan, approval.request)) return refusal(request);
  const settled =
    approval && lane.guards?.settle(duty, approval.request, identities.providerIdOf(approval.request.itemId));
  if (approval && settled !== undefined) return settled ? approval.grant(false) : refusal(request);

  const handled = await askHandlers(asked, duty);
  if (handled !== undefined) return handled;
  if (method === "item/tool/requestUserInput")
    return actor.ask && askQuestion(actor.ask, params as ParamsOf<typeof method>, signal);
  if (!approval || !actor.approve) return undefined;
  const ask = async (): Promise<boolean | "session"> => (await duty.approve(approval.request, signal)) ?? false;
  const allowed = await (lane.spans?.approval(approval.request.kind, signal, ask) ?? ask());
  // A "no" is final: it must not pass on to a handler of the whole connection.
  return allowed ? approval.grant(allowed === "session") : refusal(request);
}
