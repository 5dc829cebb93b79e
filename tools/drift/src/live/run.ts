import { abortError, after, deferred, messageOf, onAbort } from "@codex-harness/internal";
import { type Codex, CodexError, connect, type Drift } from "@codex-harness/runtime";
import { scriptedHome } from "@codex-harness/testing";
import { DEFAULT_TIMEOUT_MS, type Limits } from "../source/program.js";
import { CHECKS, type Stage } from "./checks.js";

export interface LiveCheck {
  name: string;
  passed: boolean;
  /** What happened instead, when it failed. */
  problem?: string;
}

/** Drives a binary through the production connection, against the scripted model. */
export async function runLive(codexPath: string, limits: Limits): Promise<LiveCheck[]> {
  const results: LiveCheck[] = [];
  for (const [name, check] of Object.entries(CHECKS)) {
    const problem = await attempt(codexPath, check, limits).then(() => undefined, messageOf);
    if (limits.signal?.aborted) throw abortError("The live check", limits.signal);
    results.push({ name, passed: problem === undefined, problem });
    // Without a handshake the rest could only fail in the same way.
    if (!results[0]?.passed) break;
  }
  return results;
}

async function attempt(codexPath: string, check: (stage: Stage) => Promise<void>, limits: Limits): Promise<void> {
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = limits;
  await using home = await scriptedHome();
  const stop = new AbortController();
  const stopped = deferred();
  onAbort(stop.signal, stopped.resolve);
  const cancels = [after(timeoutMs, () => stop.abort()), onAbort(limits.signal, () => stop.abort())];
  // New fields, values and methods are for the schema to report. These two mean that a frame cannot be read.
  const misfits: string[] = [];
  const onDrift = ({ kind, message }: Drift): void => {
    if (kind === "missing-field" || kind === "wrong-type") misfits.push(message);
  };
  const servers: Promise<Codex>[] = [];
  const start = (): Promise<Codex> => {
    const server = connect({ codexPath, codexHome: home.codexHome, signal: stop.signal, onDrift });
    servers.push(server);
    return server;
  };
  try {
    await Promise.race([check({ codex: await start(), home, connectAgain: start }), stopped.promise]);
    stop.signal.throwIfAborted();
    if (misfits.length > 0) throw new Error(`Frames do not fit the pinned schema: ${misfits.join("; ")}`);
  } catch (error) {
    const late = error === stop.signal.reason || (error instanceof CodexError && error.code === "aborted");
    throw late ? new Error(`It did not finish within ${timeoutMs / 1000} s.`) : error;
  } finally {
    for (const cancel of cancels) cancel();
    stop.abort();
    await Promise.allSettled(servers.map(async (server) => (await server).close()));
  }
}
