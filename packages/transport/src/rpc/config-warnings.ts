import type { Connection } from "./connection.js";

/** Something in the Codex home's config or rules that Codex has left out, and runs on without. */
export interface ConfigWarning {
  message: string;
  /** The file at fault, if there is one. */
  path?: string;
}

/** Logs each warning once, and gives a list that grows with them. The first ones follow the handshake's reply at once. */
export function collectConfigWarnings(connection: Connection): readonly ConfigWarning[] {
  const warnings: ConfigWarning[] = [];
  connection.onNotification("configWarning", ({ summary, details, path }) => {
    const message = connection.log.redact([summary, details].filter(Boolean).join(" ").trim());
    if (warnings.some((known) => known.message === message)) return;
    warnings.push({ message, path: path ?? undefined });
    connection.log.write("warn", message);
  });
  return warnings;
}
