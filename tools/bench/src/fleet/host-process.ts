import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Answer, Report, Request, Setup } from "./host.js";

export interface HostProcess extends AsyncDisposable {
  /** Resolves to the exit code, or to the signal that ended it. */
  ended: Promise<number | NodeJS.Signals>;
  post(request: Request): Promise<Answer>;
  signal(name: NodeJS.Signals): void;
  drain(): HostProcess["ended"];
}

/** A new Codex home with the settings of a scripted one, which removes it when it closes. */
export function homeLike(scripted: string): string {
  const home = mkdtempSync(`${scripted}-`);
  for (const name of ["config.toml", ".env"]) copyFileSync(join(scripted, name), join(home, name));
  return home;
}

export function assertAnswered({ error, failure }: Answer): void {
  if (error ?? failure) throw new Error(error ?? failure);
}

/** Resolves once the host has joined its fleet. */
export async function startHost(setup: Setup, onReport?: (report: Report) => void): Promise<HostProcess> {
  const script = fileURLToPath(new URL("host.js", import.meta.url));
  const child = spawn(process.execPath, [script, JSON.stringify(setup)], { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "close").then(([code, signal]) => code ?? signal);
  const waiting = new Map<number, (answer: Answer) => void>();
  let requests = 0;
  const gone = ended.then((how) => ({ error: `The host ended with ${how}.` }));
  child.stdin.on("error", () => {});
  const lines = createInterface({ input: child.stdout }).on("line", (line) => {
    const report: Report = JSON.parse(line);
    if (report.type === "ready") lines.emit("ready");
    if (report.type !== "answer") return onReport?.(report);
    waiting.get(report.to)?.(report.answer);
    waiting.delete(report.to);
  });
  const failure = await Promise.race([once(lines, "ready").then(() => undefined), gone]);
  if (failure) throw new Error(failure.error);
  return {
    ended,
    post(request) {
      child.stdin.write(`${JSON.stringify(request)}\n`);
      return Promise.race([new Promise<Answer>((resolve) => waiting.set(requests++, resolve)), gone]);
    },
    signal: (name) => void child.kill(name),
    drain() {
      child.stdin.end();
      return ended;
    },
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await ended;
    },
  };
}
