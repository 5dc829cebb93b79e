// Turns Codex's native hooks into calls to the host's.
import { type AskForApproval, CodexError } from "@codex-harness/protocol";
import type { ApprovalRequest } from "../decisions/approvals.js";
import type { RelayEvent, RelayVerdict } from "../relay/client.js";
import { EVENT_KEYS } from "../relay/config.js";
import type { GuardOptions, ThreadHooks, ToolCall } from "./hooks.js";
import { nativeCallId } from "./identities.js";
import type { NativeCalls } from "./native-calls.js";
import { type CallContext, judgeCall } from "./policy.js";

/** What Codex writes to a hook's standard input. */
export interface Payload {
  hook_event_name: RelayEvent;
  session_id: string;
  /** A sub-agent's thread. */
  agent_id?: string;
  turn_id: string;
  cwd: string;
  tool_name: string;
  tool_input: unknown;
  tool_use_id?: string;
  tool_response?: unknown;
  last_assistant_message?: string | null;
}

const KINDS: Record<string, ToolCall["kind"]> = { Bash: "shell", apply_patch: "patch" };
export const PASS: RelayVerdict = { type: "pass" };

/** The events to inject under an approval policy: those that the host allows and listens to. */
export function relayedEvents(
  { hooks, approve, relayEvents }: GuardOptions & { hooks?: ThreadHooks; approve?: unknown },
  approvalPolicy: AskForApproval | undefined,
): RelayEvent[] {
  const stray = relayEvents?.find((event) => !Object.hasOwn(EVENT_KEYS, event));
  if (stray)
    throw new CodexError("invalid_option", `relayEvents holds ${stray}. Use ${Object.keys(EVENT_KEYS).join(", ")}.`);
  if (hooks?.beforeToolCall && relayEvents?.includes("PreToolUse") === false) {
    const message = "relayEvents lacks PreToolUse, so commands and patches would get past beforeToolCall. Add it.";
    throw new CodexError("invalid_option", message);
  }
  const listened: Record<RelayEvent, unknown> = {
    PreToolUse: hooks?.beforeToolCall,
    PostToolUse: hooks?.afterToolCall,
    // Under other policies Codex asks over the connection, and that request says more than a hook is told.
    PermissionRequest: approve && (approvalPolicy === "never" || relayEvents),
    Stop: hooks?.beforeFinalize,
  };
  return (Object.keys(listened) as RelayEvent[]).filter(
    (event) => listened[event] && (relayEvents?.includes(event) ?? true),
  );
}

export async function answerHook(
  context: CallContext,
  payload: Payload,
  { nativeCalls, relayEvents }: { nativeCalls: NativeCalls; relayEvents: RelayEvent[] | undefined },
): Promise<RelayVerdict> {
  const { duty, signal } = context;
  const { hook_event_name: event, tool_name: name, tool_input: input, tool_use_id: providerId = "" } = payload;
  if (event === "Stop") {
    const reason = await duty.drafts?.atStop(payload.last_assistant_message ?? "", signal);
    return reason ? { type: "block", reason } : PASS;
  }
  // A host tool meets the host's hooks when it is called.
  if (duty.actor.toolbox?.hasHookName(name)) return PASS;

  const kind = name.startsWith("mcp__") ? "mcp" : Object.hasOwn(KINDS, name) ? KINDS[name] : "other";
  const threadId = payload.agent_id ?? payload.session_id;
  const at = { threadId, turnId: payload.turn_id, providerId };
  const known = event === "PermissionRequest" ? undefined : context.duties.identities.ofHook(event, at, input);
  const call = { ...duty.about(threadId), callId: known ? nativeCallId(known) : "", kind, name, input } as ToolCall;
  if (event === "PostToolUse") {
    nativeCalls.fromRelay({ ...call, output: payload.tool_response });
    return PASS;
  }
  if (known) {
    const { blocked } = await judgeCall(context, call, known.itemId);
    return blocked === undefined ? PASS : { type: "block", reason: blocked };
  }
  // The policy may have changed since the hook was installed.
  const isWanted = !duty.asksForEachCall && (relayEvents !== undefined || duty.facts.approvalPolicy === "never");
  const allowed = isWanted ? await duty.approve(permissionFor(call, payload.cwd), signal) : undefined;
  if (allowed === undefined) return PASS;
  return allowed ? { type: "allow" } : { type: "block", reason: "The host declined." };
}

function permissionFor({ threadId, kind, name: tool, input }: ToolCall, cwd: string): ApprovalRequest {
  const { command, description } = (input ?? {}) as { command: string; description?: string };
  const about = { threadId, itemId: "" };
  return kind === "shell"
    ? { ...about, kind: "command", command, cwd, reason: description }
    : { ...about, kind: "tool", askedBy: "codex", tool, input };
}
