import { delimiter } from "node:path";
import { resolveCodex } from "@codex-harness/transport";
import { versionOf } from "../schema/emit.js";
import type { Side } from "./load.js";
import type { Limits } from "./program.js";

const PATIENCE_MS = 5000;

/** Says so when `codex` in the user's shell is not the version that was checked. */
export async function pathNotes(checked: Side, { signal, timeoutMs = PATIENCE_MS }: Limits): Promise<string[]> {
  // npx and npm run put the project's own Codex first, which hides the one that the shell starts.
  const folders = (process.env.PATH ?? "").split(delimiter);
  const shell = folders.filter((folder) => !/node_modules[\\/]\.bin[\\/]?$/.test(folder));
  const found = await Promise.all(
    [folders, shell].map((list) =>
      resolveCodex({ codexPath: "codex", env: { PATH: list.join(delimiter) } }).catch(() => ""),
    ),
  );
  const others = [...new Set(found)].filter((path) => path && path !== checked.source);
  const notes = others.map(async (path) => {
    const version = await versionOf(path, { signal, timeoutMs: Math.min(timeoutMs, PATIENCE_MS) }).catch(
      () => undefined,
    );
    if (version === checked.version) return [];
    const which = version ? `Codex ${version}` : "a codex that does not tell its version";
    return `PATH holds ${which} at ${path}. It was not checked, since connect starts ${checked.version}.`;
  });
  return (await Promise.all(notes)).flat();
}
