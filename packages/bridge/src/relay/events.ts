import type { Scope } from "../conversation/scope.js";
import type { GuardWatch } from "../hooks/guard-watch.js";
import type { ToolCall } from "../hooks/hooks.js";
import type { NativeCalls } from "../hooks/native-calls.js";
import { judgeCall } from "../hooks/tool-policy.js";
import type { Approval } from "../host.js";
import type { RelayEvent } from "../options.js";
import { relayedEvents } from "./hook-config.js";
import type { RelayHandler, RelayVerdict } from "./server.js";

/** What Codex writes to a hook's standard input. */
interface Payload {
  hook_event_name: RelayEvent;
  session_id: string;
  /** A sub-agent's thread. */
  agent_id?: string;
  cwd: string;
  tool_name: string;
  tool_input: unknown;
  tool_use_id?: string;
  tool_response?: unknown;
  last_assistant_message?: string | null;
}

const KINDS: Record<string, ToolCall["kind"]> = { Bash: "shell", apply_patch: "patch" };

const PASS: RelayVerdict = { type: "pass" };

/** Turns one thread's native hooks into calls to the host's. */
export function relayHandler(scope: Scope, nativeCalls: NativeCalls, guards: GuardWatch): RelayHandler {
  async function decide(payload: Payload, signal: AbortSignal): Promise<RelayVerdict> {
    const event = payload.hook_event_name;
    if (event === "Stop") {
      const reason = await scope.turn.drafts?.atStop(payload.last_assistant_message ?? "", signal);
      return reason ? { type: "block", reason } : PASS;
    }
    // A host tool meets the host's hooks when it is called. Codex joins its namespace and name bare.
    if (scope.shared.toolbox.all.some(({ namespace, tool }) => namespace + tool.name === payload.tool_name))
      return PASS;

    const call = callOf(scope, payload);
    if (event === "PostToolUse") {
      nativeCalls.fromRelay({ ...call, output: payload.tool_response });
      return PASS;
    }
    if (event === "PermissionRequest") return permission(scope, call, payload.cwd, signal);
    const { blocked } = await judgeCall(scope, call, signal);
    return blocked === undefined ? PASS : { type: "block", reason: blocked };
  }

  return async (given, signal) => {
    const payload = given as Payload;
    const verdict = await scope.turn.inContext(() => decide(payload, AbortSignal.any([signal, scope.turn.signal])));
    if (payload.hook_event_name === "PreToolUse" && verdict === PASS) guards.pass(payload.tool_use_id ?? "");
    return verdict;
  };
}

function callOf({ id: conversationId }: Scope, payload: Payload): ToolCall {
  const { tool_name: name, tool_input: input, tool_use_id: callId = "" } = payload;
  const kind = name.startsWith("mcp__")
    ? "mcp"
    : Object.hasOwn(KINDS, name)
      ? (KINDS[name] as ToolCall["kind"])
      : "other";
  return { conversationId, threadId: payload.agent_id ?? payload.session_id, callId, kind, name, input } as ToolCall;
}

async function permission(scope: Scope, call: ToolCall, cwd: string, signal: AbortSignal): Promise<RelayVerdict> {
  const { options, approvals } = scope.shared;
  // The policy may have changed since the hook was installed.
  if (!relayedEvents(options, scope.turn.approvalPolicy).includes("PermissionRequest")) return PASS;
  const { conversationId, threadId, name: tool, input } = call;
  const { command, description } = (input ?? {}) as { command: string; description?: string };
  const about = { conversationId, threadId, itemId: "" };
  const request: Approval =
    call.kind === "shell"
      ? { ...about, kind: "command", command, cwd, reason: description }
      : { ...about, kind: "tool", askedBy: "codex", tool, input };
  const allowed = await approvals.decide(request, scope.provider, signal);
  if (allowed === undefined) return PASS;
  return allowed ? { type: "allow" } : { type: "block", reason: "The host declined." };
}
