export interface Target {
  codexPath: string;
  codexHome: string;
  cwd: string;
  /** For a client on PostgreSQL. */
  databaseUrl?: string;
  /** For a bridge from another built checkout. */
  checkout?: string;
}

/** Runs one turn and resolves to the number of characters in its answer. */
export type Ask = (prompt: string) => Promise<number>;

/** One way to drive Codex. Each module in this folder exports an `open` that makes one. */
export interface Client {
  thread(): Promise<Ask>;
  close(): Promise<void>;
}

export type Open = (target: Target) => Promise<Client>;
