import { lstat } from "node:fs/promises";
import { resolve } from "node:path";
import { existingFolder, readText } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";

import type { Workspace, WorkspaceFile, WorkspaceNames } from "../api/workspace.js";

// Two such files and a long message still fit Codex's limit on input.
const MAX_BYTES = 256 * 1024;

export async function loadWorkspace(directory: string, names: WorkspaceNames = {}): Promise<Workspace> {
  const folder = existingFolder("The workspace", directory);
  const { profile = ["SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md"] } = names;
  const { memory = "MEMORY.md", bootstrap = "BOOTSTRAP.md", heartbeat = "HEARTBEAT.md" } = names;
  const [first, second, third, ...rest] = await Promise.all(
    [memory, bootstrap, heartbeat, ...profile].map((name) => readIfPresent(resolve(folder, name))),
  );
  return { memory: first, bootstrap: second, heartbeat: third, profile: rest.filter((file) => file !== undefined) };
}

async function readIfPresent(path: string): Promise<WorkspaceFile | undefined> {
  const found = await lstat(path).catch((error) => (error.code === "ENOENT" ? undefined : Promise.reject(error)));
  if (!found) return undefined;
  // An agent that can write here could link to any file of the host's, or make a pipe that never ends.
  if (!found.isFile()) throw new CodexError("invalid_option", `Cannot read ${path}: it is not a plain file.`);
  const text = (await readText(path, path, MAX_BYTES)).trim();
  return text ? { path, text } : undefined;
}
