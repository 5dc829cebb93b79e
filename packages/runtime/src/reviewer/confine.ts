import { existsSync } from "node:fs";
import type { Log } from "@codex-harness/internal";
import { CodexError, type Sandbox } from "@codex-harness/protocol";
import { resolveCodex, type ServerOptions } from "@codex-harness/transport";
import { serverEnvironment } from "@codex-harness/transport/internal";
import type { Codex } from "../client/codex.js";
import { looksLikePattern } from "../sandbox/profile.js";
import { realPath, resolveSandbox } from "../sandbox/resolve.js";
import { privatePaths } from "./private-paths.js";
import { findReadable } from "./read-check.js";
import { checkSandbox } from "./sandbox-check.js";

interface Confinement {
  /** The sandbox that the host asked for. */
  sandbox: Sandbox | undefined;
  cwd: string;
  databaseHomes: string[];
  /** What the reviewer's server was started with. */
  server: ServerOptions;
  log: Log;
}

/**
 * Calls `start` with a sandbox that is proven to work, and that hides logins and credentials besides what the host
 * named. A limit of the host's that cannot be had is an error, and one of the default's is a warning.
 */
export async function startConfined<Started>(
  codex: Codex,
  { sandbox, cwd, databaseHomes, server, log }: Confinement,
  start: (sandbox: Sandbox) => Promise<Started>,
): Promise<Started> {
  const asked = resolveSandbox({ thread: sandbox }, { cwd, local: true });
  if (asked.mode === "danger-full-access") return start(asked.mode);
  await checkSandbox(codex, cwd, server.signal);

  const [env, binary] = [serverEnvironment(server), realPath(await resolveCodex(server))];
  const { hidden, exposed } = privatePaths(asked, { cwd, codexHome: codex.codexHome, databaseHomes, env, binary });
  const startHiding = async (defaults: string[]): Promise<Started> => {
    const limited = { ...asked, denyRead: [...(asked.denyRead ?? []), ...defaults] };
    const readable = await findReadable(codex, limited, { cwd, server });
    const broken = readable.filter((path) => !defaults.includes(path));
    if (broken.length > 0) {
      const message = `The reviewer did not start, since its sandbox could read ${broken.join(", ")}.`;
      throw new CodexError("containment_failed", message);
    }
    const open = [...exposed, ...hidden.filter((path) => looksLikePattern(path) && existsSync(path)), ...readable];
    if (open.length > 0) log.warnOnce(`The reviewer can read ${open.join(", ")}, which could not be hidden.`);
    return start(limited as Sandbox);
  };
  try {
    return await startHiding(hidden.filter((path) => !looksLikePattern(path)));
  } catch (error) {
    if (!(error instanceof CodexError) || error.code !== "containment_failed") throw error;
    const started = await startHiding([]);
    log.warnOnce(`The reviewer can read the Codex home's logins and the user's credentials. ${error.message}`);
    return started;
  }
}
