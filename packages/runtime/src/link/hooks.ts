import type { HookMetadata } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";

/** Codex skips any other hook without a word. */
export function willRun({ enabled, trustStatus }: HookMetadata): boolean {
  return enabled && (trustStatus === "trusted" || trustStatus === "managed");
}

export async function listHooks(
  codex: Pick<Connection, "request">,
  cwd: string,
  signal?: AbortSignal,
): Promise<{ hooks: HookMetadata[]; problems: string[] }> {
  const { data } = await codex.request("hooks/list", { cwds: [cwd] }, { signal });
  return {
    hooks: data.flatMap(({ hooks }) => hooks ?? []),
    problems: data.flatMap(({ warnings = [], errors = [] }) => [...warnings, ...errors.map(({ message }) => message)]),
  };
}
