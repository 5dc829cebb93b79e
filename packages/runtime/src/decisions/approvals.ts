import { isDeepStrictEqual } from "node:util";
import type {
  AdditionalPermissionProfile,
  FileUpdateChange,
  NetworkApprovalContext,
  ParamsOf,
  RequestPermissionProfile,
  ThreadItem,
} from "@codex-harness/protocol";
import type { RequestContext } from "@codex-harness/transport";
import type { AnyRequest } from "@codex-harness/transport/internal";

/** Something that Codex wants to do. Later releases may add kinds, so decline those that you do not know. */
export type ApprovalRequest = {
  /** The thread that asks, which may be a sub-agent's. */
  threadId: string;
  itemId: string;
  reason?: string;
} & (
  | {
      kind: "command";
      command: string;
      cwd?: string;
      /** Set when the request is for a network connection of that command. */
      network?: NetworkApprovalContext;
      permissions?: AdditionalPermissionProfile;
    }
  | { kind: "fileChange"; changes: FileUpdateChange[] }
  | { kind: "permissions"; permissions: RequestPermissionProfile; cwd: string }
  | { kind: "mcpTool"; server: string; tool: string; input: unknown }
  | {
      kind: "tool";
      /** `beforeToolCall` required it, or Codex asks for more than the sandbox allows. */
      askedBy: "hook" | "codex";
      tool: string;
      input: unknown;
    }
);

/**
 * `true` allows this once, and "session" allows the same until the thread is unloaded. Anything else declines.
 * Nothing is written to Codex's rules or config.
 */
export type Approve = (
  request: ApprovalRequest,
  context: RequestContext,
) => boolean | "session" | undefined | Promise<boolean | "session" | undefined>;

type Grant = (forSession: boolean) => unknown;
const accept: Grant = (forSession) => ({ decision: forSession ? "acceptForSession" : "accept" });

/** The request as a host sees it, and the reply that allows it. Nothing for what cannot be shown truly. */
export function toApproval(
  { method, params }: AnyRequest,
  openItems: ThreadItem[],
): { request: ApprovalRequest; grant: Grant } | undefined {
  const { threadId, itemId, reason } = params as ParamsOf<"item/fileChange/requestApproval">;
  const base = { threadId, itemId, reason: reason ?? undefined };
  switch (method) {
    case "item/commandExecution/requestApproval": {
      const { command, cwd, networkApprovalContext, additionalPermissions } = params as ParamsOf<typeof method>;
      const extras = { network: networkApprovalContext ?? undefined, permissions: additionalPermissions ?? undefined };
      const request = { ...base, kind: "command", command: command ?? "", cwd: cwd ?? undefined, ...extras } as const;
      return { request, grant: accept };
    }
    case "item/fileChange/requestApproval": {
      // The diff is only in the item.
      const item = openItems.find((open) => open.id === itemId);
      if (item?.type !== "fileChange") return undefined;
      return { request: { ...base, kind: "fileChange", changes: item.changes }, grant: accept };
    }
    case "item/permissions/requestApproval": {
      const { permissions, cwd } = params as ParamsOf<typeof method>;
      const grant: Grant = (forSession) => ({ permissions, scope: forSession ? "session" : "turn" });
      return { request: { ...base, kind: "permissions", permissions, cwd }, grant };
    }
    case "mcpServer/elicitation/request": {
      const item = mcpCallOf(params as ParamsOf<typeof method>, openItems);
      if (!item) return undefined;
      const call = { itemId: item.id, server: item.server, tool: item.tool, input: item.arguments };
      const grant: Grant = (forSession) => ({
        action: "accept",
        content: {},
        ...(forSession && { _meta: { persist: "session" } }),
      });
      return { request: { ...base, kind: "mcpTool", ...call }, grant };
    }
    default:
      return undefined;
  }
}

/** An MCP server can forge the mark of an approval, so the tool and its input come from Codex's own item. */
function mcpCallOf({ _meta, serverName }: ParamsOf<"mcpServer/elicitation/request">, openItems: ThreadItem[]) {
  const meta = _meta as { codex_approval_kind?: unknown; tool_params?: unknown } | null | undefined;
  if (meta?.codex_approval_kind !== "mcp_tool_call") return undefined;
  const open = openItems.filter((item) => item.type === "mcpToolCall").filter((item) => item.server === serverName);
  const calls = open.length > 1 ? open.filter((item) => isDeepStrictEqual(item.arguments, meta.tool_params)) : open;
  return calls.every((call) => call.tool === calls[0]?.tool) ? calls[0] : undefined;
}
