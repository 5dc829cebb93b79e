import { isAbsolute, resolve } from "node:path";
import { isTable } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { hostFolder } from "./server-folder.js";

/** A server that we start runs in a folder of its own, which is what it would take a missing or relative `cwd` to mean. */
export function withHostPaths(method: string, given: unknown): unknown {
  if (!isTable(given)) return given;
  const params = { ...given };
  const folders = [params.cwd ?? [], params.cwds ?? []].flat();
  if (folders.some(isRelative)) {
    const message = `${method} was not sent: its cwd is relative. Give an absolute path.`;
    throw new CodexError("invalid_params", message, { details: { method, path: params.cwd ? "/cwd" : "/cwds" } });
  }
  if (folders.length === 0 && ["thread/start", "command/exec"].includes(method)) params.cwd = fromHost(".");
  if (folders.length === 0 && ["hooks/list", "skills/list"].includes(method)) params.cwds = [fromHost(".")];
  if (params.config) params.config = withMcpFolders(params.config, "");
  return params;
}

/** Of a thread's settings, only an MCP server's `cwd` is relative to the server's folder. */
function withMcpFolders(value: unknown, key: string): unknown {
  if (/^\.mcp_servers\.[^.]+\.cwd$/.test(key) && isRelative(value)) return fromHost(String(value));
  if (!isTable(value) || !/^(\.mcp_servers(\.[^.]+)?)?$/.test(key)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, one]) => [name, withMcpFolders(one, `${key}.${name}`)]));
}

function fromHost(path: string): string {
  const folder = hostFolder();
  if (folder) return resolve(folder, path);
  throw new CodexError("folder_not_found", "The host's folder has been removed. Give cwd as an absolute path.");
}

const isRelative = (path: unknown): boolean => typeof path === "string" && !isAbsolute(path) && !path.startsWith("~");
