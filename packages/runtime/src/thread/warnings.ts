import type { ParamsOf } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { Link } from "../link/link.js";

/** What Codex says in passing about its config and about MCP servers, kept until a turn can tell it. */
export class Warnings {
  readonly #link: Link;
  /** By thread. It has an entry for each thread that has started an MCP server. */
  readonly #mcpFailures = new Map<string, Set<string>>();

  constructor(link: Link) {
    this.#link = link;
  }

  /** Returns whether there may be a new warning. */
  hear({ method, params }: Notification): boolean {
    if (method === "thread/status/changed") {
      const { threadId, status } = params as ParamsOf<typeof method>;
      if (status?.type === "notLoaded") this.#mcpFailures.delete(threadId);
    }
    if (method !== "mcpServer/startupStatus/updated") return method === "configWarning";
    const { threadId, name, status, error } = params as ParamsOf<typeof method>;
    const failures = this.#mcpFailures.get(threadId ?? "") ?? new Set();
    this.#mcpFailures.set(threadId ?? "", failures);
    if (status !== "failed") return false;
    const message = this.#link.connection.log.redact(
      `The MCP server ${name} did not start, so its tools are missing. ${error ?? ""}`.trim(),
    );
    if (!failures.has(message)) this.#link.connection.log.write("warn", message);
    failures.add(message);
    return true;
  }

  about(threadId: string): string[] {
    return [...this.#link.configWarnings.map(({ message }) => message), ...(this.#mcpFailures.get(threadId) ?? [])];
  }

  hasMcpServers(threadId: string): boolean {
    return this.#mcpFailures.has(threadId);
  }
}
