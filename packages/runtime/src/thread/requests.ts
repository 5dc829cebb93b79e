// Who answers a request of a thread or its sub-agents, in the order in which they are asked.
import { type ParamsOf, refusalFor, type ThreadItem } from "@codex-harness/protocol";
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
  /** The items that an approval may refer to. */
  openItems: ThreadItem[];
}

/** Resolves to nothing for a request that is left to the connection's handlers. */
export function askHost(asked: Asked): Promise<unknown> | undefined {
  const { lane, threadId, request, context } = asked;
  const duty = lane.duties.of(threadId);
  const spans = request.method === "item/tool/call" ? lane.spans : undefined;
  return duty?.serve(
    () => answer(asked, duty),
    (ask) => spans?.hostTool(request.params as ParamsOf<"item/tool/call">, context.signal, ask) ?? ask(),
  );
}

async function answer({ lane, request, context, openItems }: Asked, duty: Duty): Promise<unknown> {
  const { method, params } = request;
  const { signal } = context;
  const { actor } = duty;
  const approval = toApproval(request, openItems);
  if (approval && lane.plan && cannotBeGranted(lane.plan, approval.request)) return refusal(request);
  const settled = approval && lane.guards?.settle(duty, approval.request);
  if (approval && settled !== undefined) return settled ? approval.grant(false) : refusal(request);

  for (const handler of [actor.handle, ...lane.handlers]) {
    const result = await handler?.(request, context);
    if (result !== undefined) return result;
  }
  if (method === "item/tool/call")
    return callHostTool({ duties: lane.duties, duty, signal }, params as ParamsOf<typeof method>);
  if (method === "item/tool/requestUserInput")
    return actor.ask && askQuestion(actor.ask, params as ParamsOf<typeof method>, signal);
  if (!approval || !actor.approve) return undefined;
  const ask = async (): Promise<boolean | "session"> => (await duty.approve(approval.request, signal)) ?? false;
  const allowed = await (lane.spans?.approval(approval.request.kind, signal, ask) ?? ask());
  // A "no" is final: it must not pass on to a handler of the whole connection.
  return allowed ? approval.grant(allowed === "session") : refusal(request);
}
