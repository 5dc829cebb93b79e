import { checkOptions } from "@codex-harness/internal";
import { CodexError, loadValidator, sandboxPolicy } from "@codex-harness/protocol";
import type { BridgeOptions, QueueMode, Settings } from "../options.js";

export type Selected = Settings &
  Required<Pick<Settings, "sandbox" | "approvalPolicy" | "approvalsReviewer" | "queueMode" | "lightweight">>;

const QUEUE_MODES: readonly string[] = ["steer", "followup", "collect"] satisfies QueueMode[];

export function select(options: BridgeOptions, own: Settings): Selected {
  return {
    model: own.model ?? options.model,
    effort: own.effort ?? options.effort,
    serviceTier: own.serviceTier ?? options.serviceTier,
    sandbox: own.sandbox ?? options.sandbox ?? "read-only",
    approvalPolicy: own.approvalPolicy ?? options.approvalPolicy ?? (options.host?.approve ? "on-request" : "never"),
    approvalsReviewer: own.approvalsReviewer ?? options.approvalsReviewer ?? "user",
    queueMode: own.queueMode ?? options.queueMode ?? "steer",
    lightweight: own.lightweight ?? options.lightweight ?? false,
  };
}

export function checkQueueMode(mode: QueueMode): QueueMode {
  if (QUEUE_MODES.includes(mode)) return mode;
  throw new CodexError("invalid_option", `queueMode is ${JSON.stringify(mode)}. Use one of ${QUEUE_MODES.join(", ")}.`);
}

/** Refuses now what would otherwise fail every later turn. */
export async function checkSettings(options: BridgeOptions, own: Settings): Promise<void> {
  const selected = select(options, own);
  const stray = Object.keys(own).find((name) => !(name in selected));
  if (stray)
    throw new CodexError(
      "invalid_option",
      `${stray} is not a setting. Use one of ${Object.keys(selected).join(", ")}.`,
    );
  const { sandbox, queueMode, lightweight, ...rest } = selected;
  checkQueueMode(queueMode);
  checkOptions({ lightweight }, { lightweight: "boolean" });
  const validate = await loadValidator("clientRequest", "turn/start", "params");
  const [issue] = validate?.({ ...rest, sandboxPolicy: sandboxPolicy(sandbox), threadId: "", input: [] }) ?? [];
  if (issue) throw new CodexError("invalid_option", `The setting ${issue.message.slice(1)}.`);
}
