import { CodexError } from "@codex-harness/protocol";

export function sandboxBroken(why: string): CodexError {
  const advice = "On Linux it needs unprivileged user namespaces, which containers and AppArmor often forbid.";
  return new CodexError("sandbox_broken", `Codex's sandbox does not work here: ${why.trim()}\n${advice}`);
}
