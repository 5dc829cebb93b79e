import { withDeadline } from "@codex-harness/internal";
import type { McpServerElicitationRequestParams, McpServerElicitationRequestResponse } from "@codex-harness/protocol";
import type { TurnContext } from "../api/options.js";
import type { HostCalls } from "../telemetry/host-calls.js";

/** Passes an MCP server's form or URL request to the host. Nothing means that it is declined. */
export async function elicit(
  { host, log, conversationId }: HostCalls,
  { sender, kind }: Pick<TurnContext, "sender" | "kind">,
  params: McpServerElicitationRequestParams,
  limits: { timeoutMs: number; signal: AbortSignal },
): Promise<McpServerElicitationRequestResponse | undefined> {
  if (!host.elicit || kind === "heartbeat") {
    const why = host.elicit ? "nobody is there in a heartbeat" : "the host has no elicit";
    return void log.write("warn", `Declined a ${params.mode} request of the MCP server ${params.serverName}: ${why}.`);
  }
  const request = { ...params, conversationId, sender };
  return withDeadline("host.elicit", limits, (signal) => host.elicit?.(request, { signal })).catch(
    (error) => void (limits.signal.aborted || log.failure("host.elicit", error)),
  );
}

/** Codex asks for an MCP tool's approval in the same way. */
export const isApproval = ({ _meta }: McpServerElicitationRequestParams): boolean =>
  (_meta as { codex_approval_kind?: unknown } | null)?.codex_approval_kind === "mcp_tool_call";
