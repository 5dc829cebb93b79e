import { checkOptions } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { startReviewer } from "../reviewer/launch.js";
import type { Reviewer } from "../reviewer/reviewer.js";
import type { LaunchRequest, PtyLauncher, Session } from "../session.js";
import { type DecisionOptions, decideTransport, type TransportDecision } from "./decision.js";

export interface LauncherOptions extends DecisionOptions {
  /** Default: the one in `@codex-harness/runtime/pty`, which needs `@lydell/node-pty`. */
  pty?: PtyLauncher;
}

export interface Launcher extends TransportDecision {
  launch(request: LaunchRequest): Promise<Session>;
}

/** Decides the transport once. What the launcher advertises and what it does both come from that decision. */
export async function createLauncher(options: LauncherOptions = {}): Promise<Launcher> {
  checkOptions(options, { transport: "string", codexPath: "string", env: "object", pty: "function" }, "createLauncher");
  const decision = await decideTransport(options);
  const withBinary = (request: LaunchRequest): LaunchRequest => ({
    ...request,
    codexPath: request.codexPath ?? options.codexPath,
    env: { ...options.env, ...request.env },
  });
  const { pty = async (request) => (await import("../pty.js")).launchPty(withBinary(request)) } = options;
  return Object.freeze({
    ...decision,
    async launch(request: LaunchRequest) {
      if (request.kind !== "review" || decision.transport !== "app-server") return pty(request);
      const { kind: _kind, approvalPolicy: _policy, ...options } = withBinary(request);
      return sessionOf(await startReviewer(options));
    },
  });
}

function sessionOf(reviewer: Reviewer): Session {
  const refuse = (): never => {
    throw new CodexError("no_terminal", "A review on app-server has no terminal. Use send(prompt) instead.");
  };
  return {
    hasTerminal: false,
    pid: reviewer.pid,
    closed: reviewer.closed,
    get activity() {
      return reviewer.activity;
    },
    async send(prompt) {
      if (reviewer.activity.stage === "closed") throw await reviewer.closed;
      void reviewer.review(prompt);
    },
    waitForIdle: () => reviewer.waitForIdle(),
    onOutput: () => () => {},
    write: refuse,
    resize: refuse,
    close: (reason) => reviewer.close(reason),
  };
}
