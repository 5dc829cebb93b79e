const MARK = "codex-harness-";
const PLAN_MARK = `${MARK}plan-`;

/** An id for a user message. It marks the turn as one that a host like this one began. It need not be secret. */
export function newClientId(mode?: string): string {
  return `${mode === "plan" ? PLAN_MARK : MARK}${Date.now().toString(36)}${Math.random().toString(36).slice(1)}`;
}

export const isOurs = (clientId: string | null | undefined): boolean => clientId?.startsWith(MARK) ?? false;
export const isPlan = (clientId: string | null | undefined): boolean => clientId?.startsWith(PLAN_MARK) ?? false;
