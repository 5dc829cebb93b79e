// The command that Codex runs for each hook. It carries the payload to the host, and the verdict back.
import { existsSync } from "node:fs";
import { quote, join as shellCommand } from "shlex";

/** The events of Codex's native hooks that can be relayed to the host. */
export type RelayEvent = "PreToolUse" | "PostToolUse" | "PermissionRequest" | "Stop";

/** `pass` is no decision, which leaves Codex's own sandbox and approvals in force. */
export type RelayVerdict = { type: "pass" | "allow" } | { type: "block"; reason: string };

/** One thread's way to the host. */
export interface RelayAddress {
  port: number;
  /** Tells the host which thread asks. */
  secret: string;
  /** Comes back with the verdict. It is never sent, so whoever takes a dead host's port cannot answer. */
  proof: string;
}

/** A shell, and the commands with which it sends standard input and puts the reply into `$answer`, or gives up. */
export interface Carrier {
  shell: string[];
  exchange(address: RelayAddress, deadlineMs: number): string[];
}

/** Bash has sockets and timeouts built in. The flags keep it from reading any file or function of the user's. */
export const BASH: Carrier = {
  shell: ["/bin/bash", "--norc", "-p"],
  exchange: ({ port, secret }, deadlineMs) => [
    "LC_ALL=C PATH=/usr/bin:/bin:$PATH",
    "payload=$(cat)",
    // A frozen host would hold up a large write for good, so that runs in the background.
    `{ printf '%s\\0' ${secret}"$payload" >&3 & read -r -t ${Math.ceil(deadlineMs / 1000)} answer <&3 ||` +
      ` { answer=; kill -9 %%; wait; }; } 2>/dev/null 3<>/dev/tcp/127.0.0.1/${port}`,
  ],
};

/** The command with which the host's own runtime runs a program. */
export function evaluating(program: string): string[] {
  return [process.execPath, ...("Deno" in globalThis ? ["eval", "--no-config", "--no-lock"] : ["-e"]), program];
}

/** For a system with no bash, such as Alpine. It costs a start of the host's runtime for each hook. */
export const HOST_RUNTIME: Carrier = {
  shell: ["/bin/sh"],
  exchange({ port, secret }, deadlineMs) {
    const program = `setTimeout(() => process.exit(1), ${deadlineMs}).unref();
      Promise.all([import("node:net"), import("node:fs")]).then(([net, fs]) => {
        const socket = net.connect(${port}, "127.0.0.1");
        socket.write("${secret}" + fs.readFileSync(0, "utf8") + "\\0");
        socket.pipe(process.stdout);
      });`;
    // A hook starts in the thread's folder, whose bunfig.toml, .env or deno.json could have a file of the agent's run.
    // The host's own preloads have no business here, and may print, fail or exit.
    return [
      "unset NODE_OPTIONS BUN_OPTIONS",
      `answer=$(cd / && ${shellCommand(evaluating(program))} 2>/dev/null) || answer=`,
    ];
  },
};

export function answerLine(proof: string, verdict: RelayVerdict): string {
  // Codex takes a refusal with no reason for a failed hook.
  const reason = verdict.type === "block" ? verdict.reason.replaceAll("\0", "").trim() || "The host declined." : "";
  return `${proof}:${verdict.type}:${reason.replaceAll("\\", "\\\\").replaceAll("\n", "\\n")}\n`;
}

export function consentAsJson(hookEventName: RelayEvent): object {
  return { hookSpecificOutput: { hookEventName, decision: { behavior: "allow" } } };
}

export function refusalAsJson(hookEventName: RelayEvent, reason = "The host declined"): object {
  if (hookEventName === "PreToolUse") {
    return { hookSpecificOutput: { hookEventName, permissionDecision: "deny", permissionDecisionReason: reason } };
  }
  if (hookEventName === "PermissionRequest") {
    return { hookSpecificOutput: { hookEventName, decision: { behavior: "deny", message: reason } } };
  }
  return { decision: "block", reason };
}

/** Puts the host's verdict into Codex's terms. Only exit code 2 with a reason is safe from other output. */
export function hookCommand(
  event: RelayEvent,
  address: RelayAddress,
  deadlineMs: number,
  { shell, exchange }: Carrier = existsSync("/bin/bash") ? BASH : HOST_RUNTIME,
): string {
  const allow = JSON.stringify(consentAsJson(event));
  const deny = JSON.stringify(refusalAsJson(event));
  // Codex ignores exit code 2 without a reason on standard error, which a start-up file of the user's may have redirected.
  const isRedirected = "[ -c /dev/fd/2 ] || [ -f /dev/fd/2 ] || [ /dev/fd/2 -ef /dev/fd/1 ]";
  const onStdout = `if [ $2 = 2 ] && { ${isRedirected}; }; then echo ${quote(deny)}; exit 0; fi`;
  const refuse = `refuse() { ${onStdout}; printf %b "$1" >&2; exit $2; }`;
  // Codex takes every other failure for consent. For the other events, 2 would be a decision that nobody made.
  const fail = `refuse "The host could not be asked" ${event === "PreToolUse" ? 2 : 1}`;
  const verdicts = {
    pass: "exit 0",
    allow: `echo ${quote(allow)}; exit 0`,
    // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the shell's
    block: 'refuse "${answer#*:*:}" 2',
  };
  const cases = Object.entries(verdicts).map(([type, action]) => `"$proof":${type}:*) trap - EXIT; ${action};;`);
  const script = [
    refuse,
    `trap ${quote(fail)} EXIT`,
    `answer= proof=${address.proof}`,
    ...exchange(address, deadlineMs),
    `case $answer in ${cases.join(" ")} esac`,
  ];
  return shellCommand([...shell, "-c", script.join("; ")]);
}
