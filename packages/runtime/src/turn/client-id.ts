const MARK = "codex-harness-";
const PLAN_MARK = `${MARK}plan-`;
const GIVEN_MARK = `${MARK}given-`;

/** An id for a user message. It marks the turn as one that a host like this one began. It need not be secret. */
export function newClientId(mode?: string): string {
  return `${mode === "plan" ? PLAN_MARK : MARK}${Date.now().toString(36)}${Math.random().toString(36).slice(1)}`;
}

/** The same for a message that has an id already, which `givenIdOf` gives back. */
export const clientIdFor = (id: string): string => GIVEN_MARK + id;
export const givenIdOf = (clientId: string | null | undefined): string | undefined =>
  clientId?.startsWith(GIVEN_MARK) ? clientId.slice(GIVEN_MARK.length) : undefined;

export const isOurs = (clientId: string | null | undefined): boolean => clientId?.startsWith(MARK) ?? false;
export const isPlan = (clientId: string | null | undefined): boolean => clientId?.startsWith(PLAN_MARK) ?? false;
