import { checkOptions } from "@codex-harness/internal";
import { CodexError, loadValidator } from "@codex-harness/protocol";
import { checkSandboxOption, detailOf } from "@codex-harness/runtime/internal";
import { SETTINGS } from "../api/options.js";
import type { Settings } from "../api/settings.js";

export type Selected = Settings &
  Required<Pick<Settings, "sandbox" | "approvalPolicy" | "approvalsReviewer" | "queueMode" | "lightweight">>;

const NAMES = Object.keys(SETTINGS) as (keyof Settings)[];
const CHOICES = { queueMode: ["steer", "followup", "collect"], mode: ["default", "plan"] };

/** Layers settings. Later ones win, but for the limits on reads, which a change of the mode must not lift. */
export function select(base: Selected, ...layers: (Settings | undefined)[]): Selected {
  const lastOf = (name: keyof Settings): unknown =>
    [base, ...layers].findLast((layer) => (layer?.[name] ?? null) !== null)?.[name];
  const selected = { ...base, ...Object.fromEntries(NAMES.map((name) => [name, lastOf(name)])) };
  const sandboxes = [base, ...layers].flatMap((layer) => (layer?.sandbox ? detailOf(layer.sandbox) : []));
  const denyRead = [...new Set(sandboxes.flatMap((one) => one.denyRead ?? []))];
  const readableRoots = sandboxes.findLast((one) => one.readableRoots)?.readableRoots;
  const limits = { ...(denyRead.length > 0 && { denyRead }), ...(readableRoots && { readableRoots }) };
  if (Object.keys(limits).length === 0) return selected;
  return { ...selected, sandbox: { ...detailOf(selected.sandbox), ...limits } as Selected["sandbox"] };
}

/** Refuses now what would otherwise fail every later turn. */
export async function checkSettings(given: Settings): Promise<void> {
  // `null` goes back to the default, as `undefined` does.
  const settings: Settings = Object.fromEntries(
    Object.entries(given).map(([name, value]) => [name, value ?? undefined]),
  );
  checkOptions(settings, SETTINGS);
  for (const [name, choices] of Object.entries(CHOICES)) {
    const value = settings[name as keyof typeof CHOICES];
    if (value !== undefined && !choices.includes(value)) {
      throw new CodexError("invalid_option", `${name} is ${JSON.stringify(value)}. Use one of ${choices.join(", ")}.`);
    }
  }
  checkSandboxOption(settings.sandbox);
  const { approvalPolicy, approvalsReviewer } = settings;
  const validate = await loadValidator("clientRequest", "turn/start", "params");
  const [issue] = validate?.({ approvalPolicy, approvalsReviewer, threadId: "", input: [] }) ?? [];
  if (issue) throw new CodexError("invalid_option", `The setting ${issue.message.slice(1)}.`);
}

export const isUnconfined = (sandbox: Selected["sandbox"]): boolean => detailOf(sandbox).mode === "danger-full-access";

export function requireIsolable(sandbox: Selected["sandbox"]): void {
  if (isUnconfined(sandbox))
    throw new CodexError("invalid_option", "isolate: true cannot go with danger-full-access, which has no sandbox.");
}

/** JSON has no Infinity, and would store it as null, which means the default. */
export function storable(settings: Settings): Settings {
  return Object.fromEntries(
    Object.entries(settings).map(([name, value]) => [name, value === Infinity ? Number.MAX_SAFE_INTEGER : value]),
  );
}
