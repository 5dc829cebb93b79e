import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { CodexError } from "@codex-harness/protocol";

export interface Statement {
  all(...values: unknown[]): unknown[];
  run(...values: unknown[]): unknown;
}

/** What `node:sqlite` and `libsql` have in common. */
export interface Connection {
  exec(text: string): void;
  prepare(text: string): Statement;
  close(): void;
}

type Driver = new (location: string, options?: { readOnly: boolean }) => Connection;

/** `path` may be `:memory:`. */
export function connect(path: string, { readOnly = false } = {}): Connection {
  const builtIn = process.getBuiltinModule?.("node:sqlite") as { DatabaseSync: Driver } | undefined;
  if (builtIn) return new builtIn.DatabaseSync(path, { readOnly });
  const Libsql = loadLibsql();
  return new Libsql(readOnly ? `${pathToFileURL(path).href}?mode=ro` : path);
}

function loadLibsql(): Driver {
  try {
    // A CommonJS bundle has no `import.meta`.
    return createRequire(import.meta.url ?? __filename)("libsql");
  } catch (cause) {
    const message = "This runtime has no node:sqlite, and the package libsql could not be loaded in its place.";
    throw new CodexError("store_failed", `${message} Use Node 22.13 or later, or install libsql beside a bundle.`, {
      cause,
    });
  }
}

/** SQLite would let everyone read a new file. One that exists is left alone: closing it would drop this process's locks. */
export function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}
