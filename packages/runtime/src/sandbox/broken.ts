import { CodexError } from "@codex-harness/protocol";

const NO_SANDBOX = 'Where the machine itself is the boundary, sandbox: "danger-full-access" does without.';

export function sandboxBroken(why: string): CodexError {
  return new CodexError("sandbox_broken", `Codex's sandbox does not work here: ${why.trim()}\n${adviceOn(why)}`);
}

function adviceOn(why: string): string {
  if (/bubblewrap mount registry/.test(why))
    return "It needs a temporary folder. Set TMPDIR to a writable one, or mount a tmpfs on /tmp.";
  if (process.platform === "win32")
    return `Turn it on with sandbox = "unelevated" under [windows] in the Codex home's config.toml. ${NO_SANDBOX}`;
  if (process.platform === "darwin") return `It cannot start inside another sandbox. ${NO_SANDBOX}`;
  return [
    "On Linux it needs unprivileged user namespaces, which containers and AppArmor often forbid.",
    "In Docker, add --security-opt seccomp=unconfined --security-opt apparmor=unconfined.",
    "On Ubuntu, set the sysctl kernel.apparmor_restrict_unprivileged_userns to 0.",
    NO_SANDBOX,
  ].join(" ");
}
