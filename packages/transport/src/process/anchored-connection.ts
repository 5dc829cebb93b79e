import { isAbsolute, resolve } from "node:path";
import { type ClientMethod, CodexError, type ResultOf, type SandboxPolicy } from "@codex-harness/protocol";
import type { RequestOptions } from "../rpc/calls.js";
import { Connection, type RequestArguments } from "../rpc/connection.js";
import { hostFolder } from "./server-folder.js";

type Params = Record<string, unknown>;

const DEFAULTS_CWD = ["thread/start", "command/exec"];
const DEFAULTS_CWDS = ["hooks/list", "skills/list"];

/** To a server that runs in a folder of its own. A `cwd` that is relative or left out still means the host's. */
export class AnchoredConnection extends Connection {
  readonly #hostFolder = hostFolder();

  override async request<Method extends ClientMethod>(
    method: Method,
    ...[params, options]: RequestArguments<Method>
  ): Promise<ResultOf<Method>> {
    return super.request(method, ...([this.#anchor(method, params), options] as RequestArguments<Method>));
  }

  override async requestUnchecked(method: string, params?: unknown, options?: RequestOptions): Promise<unknown> {
    return super.requestUnchecked(method, this.#anchor(method, params), options);
  }

  #anchor(method: string, given: unknown): unknown {
    if (!isTable(given)) return given;
    const params = { ...given };
    if (DEFAULTS_CWD.includes(method)) params.cwd ??= ".";
    if (DEFAULTS_CWDS.includes(method) && [params.cwds ?? []].flat().length === 0) params.cwds = ["."];
    for (const key of ["cwd", "cwds"]) if (key in params) params[key] = this.#absolute(params[key]);
    if (params.config) params.config = this.#anchorConfig(params.config, "");
    // Codex lets such a command write to the server's folder, whatever its `cwd`.
    const policy = params.sandboxPolicy as SandboxPolicy | undefined;
    if (method === "command/exec" && policy?.type === "workspaceWrite" && this.#hostFolder) {
      params.sandboxPolicy = { ...policy, writableRoots: [policy.writableRoots ?? [], this.#hostFolder].flat() };
    }
    return params;
  }

  /** Of a thread's settings, only an MCP server's `cwd` is relative to the server's folder. */
  #anchorConfig(value: unknown, path: string): unknown {
    if (/^\.mcp_servers\.[^.]+\.cwd$/.test(path)) return this.#absolute(value);
    if (!isTable(value) || !/^(\.mcp_servers(\.[^.]+)?)?$/.test(path)) return value;
    const entries = Object.entries(value).map(([key, one]) => [key, this.#anchorConfig(one, `${path}.${key}`)]);
    return Object.fromEntries(entries);
  }

  #absolute(path: unknown): unknown {
    if (Array.isArray(path)) return path.map((one) => this.#absolute(one));
    if (typeof path !== "string" || isAbsolute(path) || path.startsWith("~")) return path;
    if (this.#hostFolder) return resolve(this.#hostFolder, path);
    const message = "The host's folder has been removed. Give cwd as an absolute path.";
    throw new CodexError("folder_not_found", message, { details: { path } });
  }
}

const isTable = (value: unknown): value is Params =>
  typeof value === "object" && value !== null && !Array.isArray(value);
