/** From worst to least. */
export const SEVERITIES = ["breaking", "widened", "additive", "cosmetic"] as const;
export type Severity = (typeof SEVERITIES)[number];
export type Direction = "client-sent" | "server-sent";

/** What each kind of change means to a client built on the old schema: when it sends the value, and when it reads it. */
const RULES = {
  "method-removed": ["breaking", "breaking"],
  "method-added": ["additive", "additive"],
  // Unlike a notification, it cannot be ignored: Codex waits for the reply.
  "server-request-added": ["widened", "widened"],
  "result-unknown": ["breaking", "breaking"],
  "required-field-removed": ["breaking", "breaking"],
  "optional-field-removed": ["breaking", "breaking"],
  "required-field-added": ["breaking", "additive"],
  "optional-field-added": ["additive", "additive"],
  "became-required": ["breaking", "additive"],
  "became-optional": ["additive", "breaking"],
  "enum-value-removed": ["breaking", "additive"],
  "enum-value-added": ["additive", "widened"],
  "enum-opened": ["additive", "widened"],
  "union-variant-removed": ["breaking", "additive"],
  "union-variant-added": ["additive", "widened"],
  "type-changed": ["breaking", "breaking"],
  "type-narrowed": ["breaking", "additive"],
  "type-loosened": ["additive", "breaking"],
  "limit-tightened": ["breaking", "additive"],
  "limit-loosened": ["additive", "widened"],
  "limit-changed": ["breaking", "widened"],
  "object-closed": ["breaking", "additive"],
  "object-opened": ["additive", "additive"],
  "default-changed": ["additive", "additive"],
  "subcommand-refused": ["breaking", "breaking"],
  "flag-refused": ["breaking", "breaking"],
  "flag-value-refused": ["breaking", "breaking"],
  "definition-renamed": ["cosmetic", "cosmetic"],
  // Whatever referred to it is reported in its own right.
  "definition-removed": ["cosmetic", "cosmetic"],
  "description-changed": ["cosmetic", "cosmetic"],
} as const satisfies Record<string, [sent: Severity, read: Severity]>;

export type ChangeKind = keyof typeof RULES;

export const isAtLeast = (severity: Severity, level: Severity): boolean =>
  SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(level);

export function severityOf(kind: ChangeKind, direction: Direction): Severity {
  return RULES[kind][direction === "client-sent" ? 0 : 1];
}

/** A difference at one place, before it is known which methods reach it. */
export interface Finding {
  kind: ChangeKind;
  path: string;
  subject?: string;
  message: string;
  /** The rest of the way to it within a frame, such as ".isPinned". */
  step?: string;
}
