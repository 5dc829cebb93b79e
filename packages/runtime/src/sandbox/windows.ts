import type { ConfigOverrides, Connection } from "@codex-harness/transport";

/**
 * What a writable turn needs on Windows. Codex has no sandbox there until one is set up, and then makes the turn
 * read-only without a word. The unelevated one takes no setting up.
 */
export async function windowsSandbox(
  connection: Pick<Connection, "request">,
  chosen: string | null | undefined,
): Promise<ConfigOverrides> {
  if (chosen) return {};
  const { status } = await connection.request("windowsSandbox/readiness", undefined);
  return status === "notConfigured" ? { "windows.sandbox": "unelevated" } : {};
}
