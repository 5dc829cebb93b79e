// A host of the old release owned its folder by listening on a socket in it, or on Windows on a pipe named after it.
import { createHash } from "node:crypto";
import { mkdtemp, readdir, rm, symlink } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CodexError } from "@codex-harness/protocol";

export const OWNER_SOCKET = /^owner-[0-9a-f]{12}$/;

export function oldHostIsAlive(store: string): CodexError {
  const message = `A host of an older release still uses ${store}, so it cannot be upgraded.`;
  return new CodexError("store_locked", `${message} Stop all such hosts first.`, { retryable: true });
}

export async function refuseLiveOwner(root: string): Promise<void> {
  const pipe = `\\\\.\\pipe\\codex-harness-${createHash("sha256").update(root.toLowerCase()).digest("hex")}`;
  if (await (process.platform === "win32" ? answers(pipe) : hasLiveSocket(root)))
    throw oldHostIsAlive(`the store in ${root}`);
}

async function hasLiveSocket(root: string): Promise<boolean> {
  const sockets = (await readdir(root)).filter((name) => OWNER_SOCKET.test(name));
  if (sockets.length === 0) return false;
  // A socket's path may be about 100 bytes, so the folder is reached through a short link.
  const scratch = await mkdtemp(join(tmpdir(), "ch-"));
  try {
    await symlink(root, join(scratch, "s"));
    return (await Promise.all(sockets.map((name) => answers(join(scratch, "s", name))))).includes(true);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function answers(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(Boolean(socket.destroy())));
    socket.on("error", ({ code }: NodeJS.ErrnoException) => resolve(code !== "ECONNREFUSED" && code !== "ENOENT"));
  });
}
