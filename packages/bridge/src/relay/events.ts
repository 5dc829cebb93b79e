import type { Scope } from "../conversation/scope.js";
import type { ToolCall } from "../hooks/hooks.js";
import type { NativeCalls } from "../hooks/native-calls.js";
import { judgeCall } from "../hooks/tool-policy.js";
import type { Approval } from "../host.js";
import type { RelayEvent } from "../options.js";
import { relayedEvents } from "./hook-config.js";
import type { RelayHandler } from "./server.js";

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

/** Turns one thread's native hooks into calls to the host's. */
export function relayHandler(scope: Scope, nativeCalls: NativeCalls): RelayHandler {
  return async (given, signal) => {
    const payload = given as Payload;
    const hookEventName = payload.hook_event_name;
    if (hookEventName === "Stop") return finalize(scope, payload, signal);
    // A host tool meets the host's hooks when it is called. Codex joins its namespace and name bare.
    if (scope.shared.toolbox.all.some(({ namespace, tool }) => namespace + tool.name === payload.tool_name))
      return undefined;

    const call = callOf(scope, payload);
    if (hookEventName === "PostToolUse") return void nativeCalls.fromRelay({ ...call, output: payload.tool_response });
    if (hookEventName === "PermissionRequest") {
      const behavior = await permission(scope, call, payload.cwd, signal);
      return behavior && { hookSpecificOutput: { hookEventName, decision: { behavior } } };
    }
    const { blocked } = await judgeCall(scope, call, signal);
    // A bare "allow" is an error to Codex, and no decision leaves its own sandbox and approvals in force.
    if (blocked === undefined) return undefined;
    return {
      hookSpecificOutput: { hookEventName, permissionDecision: "deny", permissionDecisionReason: wellFormed(blocked) },
    };
  };
}

/** Codex cannot parse half a surrogate pair, and takes an answer that it cannot parse for consent. */
const wellFormed = (text: string): string => Buffer.from(text.slice(0, 8000)).toString();

function callOf({ id: conversationId }: Scope, payload: Payload): ToolCall {
  const { tool_name: name, tool_input: input, tool_use_id: callId = "" } = payload;
  const kind = name.startsWith("mcp__")
    ? "mcp"
    : Object.hasOwn(KINDS, name)
      ? (KINDS[name] as ToolCall["kind"])
      : "other";
  return { conversationId, threadId: payload.agent_id ?? payload.session_id, callId, kind, name, input } as ToolCall;
}

async function permission(
  scope: Scope,
  call: ToolCall,
  cwd: string,
  signal: AbortSignal,
): Promise<"allow" | "deny" | undefined> {
  const { options, approvals } = scope.shared;
  // The policy may have changed since the hook was installed.
  if (!relayedEvents(options, scope.turn.approvalPolicy).includes("PermissionRequest")) return undefined;
  const { conversationId, threadId, name: tool, input } = call;
  const { command, description } = (input ?? {}) as { command: string; description?: string };
  const about = { conversationId, threadId, itemId: "" };
  const request: Approval =
    call.kind === "shell"
      ? { ...about, kind: "command", command, cwd, reason: description }
      : { ...about, kind: "tool", askedBy: "codex", tool, input };
  const allowed = await approvals.decide(request, scope.provider, signal);
  return allowed === undefined ? undefined : allowed ? "allow" : "deny";
}

async function finalize(scope: Scope, payload: Payload, signal: AbortSignal): Promise<object | undefined> {
  const { options, log } = scope.shared;
  // Codex itself would go on for ever.
  if (scope.turn.revisions >= (options.maxRevisions ?? 3)) return undefined;
  const text = payload.last_assistant_message ?? "";
  const draft = { conversationId: scope.id, threadId: payload.session_id, text, pass: scope.turn.revisions + 1 };
  const answer = await scope
    .runHook("beforeFinalize", signal, (own) => options.hooks?.beforeFinalize?.(draft, { signal: own }))
    .catch((error) => log.failure("beforeFinalize", error));
  if (!answer?.revise) return undefined;
  scope.turn.revisions++;
  return { decision: "block", reason: wellFormed(answer.revise) };
}
