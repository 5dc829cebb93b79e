import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { stripVTControlCharacters } from "node:util";
import { type Log, messageOf, settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Channel } from "../framing/channel.js";
import { readFrames, writeFrame } from "../framing/streams.js";
import { Descendants } from "./descendants.js";

export interface Launch {
  path: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  /** Default: the host's folder. */
  cwd: string | undefined;
  maxFrameBytes: number;
  closeGraceMs: number;
  unref: boolean;
  log: Log;
}

export interface ChildChannel extends Channel {
  readonly pid: number;
  /** Call when the server has probably started a process. */
  recordDescendants(): void;
}

// More is kept than shown, so that a secret cut in half at the edge is never in the part shown.
const STDERR_KEPT = 16_384;
const STDERR_SHOWN = 2000;
const DRAIN_MS = 1000;

/** Starts a server and owns it until it and its descendants are gone. */
export async function spawnChannel(launch: Launch): Promise<ChildChannel> {
  const { path, args, env, cwd, closeGraceMs, log } = launch;
  const descendants = new Descendants(log);
  const child = await start(path, args, { ...env, [descendants.marker]: "1" }, cwd);
  const pid = child.pid as number;
  descendants.follow(pid);
  log.write("debug", `Started ${path} as process ${pid}.`);

  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_KEPT);
  });
  const exited = new Promise((resolve) => child.once("exit", resolve));
  const drained = new Promise((resolve) => child.once("close", resolve));
  // In Bun a child's input has no `unref`, and keeps nothing alive.
  if (launch.unref) for (const handle of [child, child.stdin, child.stdout, child.stderr]) (handle as Socket).unref?.();

  async function shutDown(): Promise<CodexError> {
    child.ref();
    await descendants.record();
    child.stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      if (!(await settlesWithin(closeGraceMs, exited))) child.kill(signal);
    }
    await exited;
    await descendants.end();
    // A process that escaped may hold the pipes open for good.
    await settlesWithin(DRAIN_MS, drained);
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();

    const { exitCode, signalCode } = child;
    const how = signalCode ? `was ended by ${signalCode}` : `exited with code ${exitCode}`;
    const tail = log.redact(stripVTControlCharacters(stderr)).slice(-STDERR_SHOWN).trim();
    log.write("debug", `Process ${pid} ${how}.`);
    return new CodexError("process_exited", `Codex ${how}.${tail && ` Its last output:\n${tail}`}`, {
      retryable: true,
      details: { exitCode, signal: signalCode, stderr: tail },
    });
  }

  let closing: Promise<CodexError> | undefined;
  const close = (): Promise<CodexError> => (closing ??= shutDown());
  void exited.then(close);
  for (const emitter of [child, child.stdin, child.stderr]) emitter.on("error", close);
  return {
    pid,
    read: (receive) => readFrames(child.stdout, launch.maxFrameBytes, receive),
    send: (frame) => writeFrame(child.stdin, frame),
    close,
    recordDescendants: () => void descendants.record(),
  };
}

async function start(path: string, args: string[], env: NodeJS.ProcessEnv, cwd: string | undefined) {
  try {
    // In a session of its own, Ctrl-C reaches only the host, which can then stop the turn properly.
    const child = spawn(path, args, { env, cwd, detached: process.platform !== "win32", windowsHide: true });
    await once(child, "spawn");
    return child;
  } catch (cause) {
    const message = `Could not start ${path}: ${messageOf(cause)}. Check that it is a Codex for this machine.`;
    throw new CodexError("binary_not_found", message, { cause, details: { path } });
  }
}
