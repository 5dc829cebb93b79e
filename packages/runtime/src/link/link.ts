import { AsyncLocalStorage } from "node:async_hooks";
import type { ConfigWarning, Connection, Server, ServerOptions } from "@codex-harness/transport";
import type { Tracing } from "../tracing/tracing.js";
import { Footing } from "./footing.js";
import { McpServers } from "./mcp-servers.js";
import { StoppedTurns } from "./stopped-turns.js";

export type LinkOptions = Pick<Link, "launch" | "answerTimeoutMs" | "interruptGraceMs" | "tracing">;

/** What the threads of one connection share. */
export class Link {
  readonly connection: Connection;
  /** Whether we started the server. It then shares our file system, and has no other clients. */
  readonly local: boolean;
  /** What we started it with. */
  readonly launch: ServerOptions | undefined;
  /** For work that serves every thread, and so must not keep the async context of whoever needed it first. */
  readonly inOwnContext: <Value>(work: () => Value) => Value = AsyncLocalStorage.snapshot();
  readonly answerTimeoutMs: number;
  readonly interruptGraceMs: number;
  readonly configWarnings: readonly ConfigWarning[];
  readonly stoppedTurns: StoppedTurns;
  readonly tracing: Tracing | undefined;
  readonly codexHome: string;
  readonly mcpServers: McpServers;
  /** Absent for a server that we did not start. */
  readonly footing: Footing | undefined;
  /** With this, a pool takes a thread from a server that it is retiring. */
  beforeResume: ((threadId: string) => Promise<unknown>) | undefined;
  readonly #changes = new Map<string, Promise<unknown>>();

  constructor(server: Server, { launch, answerTimeoutMs, interruptGraceMs, tracing }: LinkOptions) {
    this.codexHome = server.codexHome;
    this.tracing = tracing;
    server.connection.activeTrace = tracing?.active;
    this.connection = server.connection;
    this.configWarnings = server.configWarnings;
    this.stoppedTurns = new StoppedTurns(server.connection);
    this.local = launch !== undefined;
    this.launch = launch;
    this.mcpServers = new McpServers(server.connection);
    this.footing = launch && new Footing(server.connection, server.codexHome, launch);
    this.answerTimeoutMs = answerTimeoutMs;
    this.interruptGraceMs = interruptGraceMs;
  }

  /** Loads or unloads a thread after any earlier such change, even one whose caller has stopped waiting. */
  changeThread<Value>(threadId: string, change: () => Promise<Value>): Promise<Value> {
    const result = (this.#changes.get(threadId) ?? Promise.resolve()).then(change);
    const done: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#changes.get(threadId) === done && this.#changes.delete(threadId));
    this.#changes.set(threadId, done);
    return result;
  }

  get isChanging(): boolean {
    return this.#changes.size > 0;
  }

  /** Resolves when no thread is being loaded or unloaded. */
  settled(): Promise<unknown> {
    return Promise.all(this.#changes.values());
  }
}
