import type { ToolCall } from "../../api/hooks.js";
import type { RelayEvent } from "../../api/options.js";
import type { ActiveTurn, ApprovalSubject } from "../../state/active-turn.js";
import type { HostCalls } from "../../telemetry/host-calls.js";
import type { NativeCalls } from "../../tools/native-calls.js";
import { judgeCall } from "../../tools/policy.js";
import type { Toolbox } from "../../tools/toolbox.js";
import type { RelayVerdict } from "./client.js";
import type { GuardWatch } from "./guard-watch.js";
import { type GuardOptions, relayedEvents } from "./hook-config.js";
import type { RelayHandler } from "./server.js";

export interface RelayParts {
  calls: HostCalls;
  options: GuardOptions;
  toolbox: Toolbox;
  nativeCalls: NativeCalls;
  guards: GuardWatch;
  turnOf(threadId: string): ActiveTurn;
}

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
export function relayHandler({ calls, options, toolbox, nativeCalls, guards, turnOf }: RelayParts): RelayHandler {
  async function decide(turn: ActiveTurn, payload: Payload, signal: AbortSignal): Promise<RelayVerdict> {
    const event = payload.hook_event_name;
    if (event === "Stop") {
      const reason = await turn.drafts?.atStop(payload.last_assistant_message ?? "", signal);
      return reason ? { type: "block", reason } : PASS;
    }
    // A host tool meets the host's hooks when it is called. Codex joins its namespace and name bare.
    if (toolbox.all.some(({ namespace, tool }) => namespace + tool.name === payload.tool_name)) return PASS;

    const call = callOf(turn, payload);
    if (event === "PostToolUse") {
      nativeCalls.fromRelay({ ...call, output: payload.tool_response });
      return PASS;
    }
    if (event === "PermissionRequest") {
      // The policy may have changed since the hook was installed.
      const asked = relayedEvents(options, turn.place.approvalPolicy).includes(event);
      const allowed = asked ? await turn.approve(permissionFor(call, payload.cwd), signal) : undefined;
      return allowed === undefined
        ? PASS
        : allowed
          ? { type: "allow" }
          : { type: "block", reason: "The host declined." };
    }
    const { blocked } = await judgeCall({ calls, turn, signal }, call);
    if (blocked !== undefined) return { type: "block", reason: blocked };
    return PASS;
  }

  return async (given, signal) => {
    const payload = given as Payload;
    const turn = turnOf(payload.agent_id ?? payload.session_id ?? "");
    const verdict = await turn.inContext(() => decide(turn, payload, AbortSignal.any([signal, turn.signal])));
    if (payload.hook_event_name === "PreToolUse" && verdict === PASS) guards.pass(payload.tool_use_id ?? "");
    return verdict;
  };
}

function callOf({ conversationId, sender }: ActiveTurn, payload: Payload): ToolCall {
  const { tool_name: name, tool_input: input, tool_use_id: callId = "" } = payload;
  const kind = name.startsWith("mcp__") ? "mcp" : Object.hasOwn(KINDS, name) ? KINDS[name] : "other";
  return {
    conversationId,
    sender,
    threadId: payload.agent_id ?? payload.session_id,
    callId,
    kind,
    name,
    input,
  } as ToolCall;
}

function permissionFor({ threadId, kind, name: tool, input }: ToolCall, cwd: string): ApprovalSubject {
  const { command, description } = (input ?? {}) as { command: string; description?: string };
  const about = { threadId, itemId: "" };
  return kind === "shell"
    ? { ...about, kind: "command", command, cwd, reason: description }
    : { ...about, kind: "tool", askedBy: "codex", tool, input };
}
