import { join } from "node:path";
import { CodexError } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";
import { quote } from "shlex";

type Server = Pick<Connection, "request"> & { codexHome: string };

const isRefusal = ({ code }: CodexError): boolean => code === "rpc_error" || code === "unsupported";

export async function lacksLogin(server: Pick<Server, "request">, signal?: AbortSignal): Promise<boolean> {
  const status = await server.request("account/read", {}, { signal, needs: [] }).catch((error: CodexError) => {
    // A server that will not say is no proof of a missing login.
    if (!isRefusal(error)) throw error;
  });
  return Boolean(status?.requiresOpenaiAuth && !status.account);
}

/** Without this check, a missing login shows only as a 401 after a round of retries. */
export async function requireLogin(codex: Server, signal?: AbortSignal): Promise<void> {
  const { codexHome } = codex;
  if (!(await lacksLogin(codex, signal))) return;
  // A Codex that cannot read its settings falls back to defaults, which need a login.
  await requireValidConfig(codex, undefined, signal);
  const command = `npx codex-harness login --codex-home ${quote(codexHome)}`;
  const message = `Codex is not logged in. Run: ${command}, or set CODEX_API_KEY.`;
  throw new CodexError("not_logged_in", message, { details: { codexHome } });
}

/** Fails with `invalid_config` if the home's settings, or those of the project at `cwd`, have a mistake. */
export async function requireValidConfig(codex: Server, cwd?: string, signal?: AbortSignal): Promise<void> {
  await codex.request("config/read", { cwd }, { signal, needs: [] }).catch((error: CodexError) => {
    if (isRefusal(error)) return;
    // Here Codex names the file of a syntax error, but only the key of a wrong value.
    if (error.code !== "invalid_config" || /\.toml:\d/.test(error.message)) throw error;
    const message = `${error.message} The home's file is ${join(codex.codexHome, "config.toml")}.`;
    throw new CodexError("invalid_config", message, { cause: error, details: error.details });
  });
}
