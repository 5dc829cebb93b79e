import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmod, mkdtemp, readdir, rm, symlink } from "node:fs/promises";
import { connect, createServer, type Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";

export type Release = () => Promise<void>;
const ATTEMPTS = 4;

/**
 * Makes this process a folder's one owner. The claim is a listening socket, which the system takes away
 * the moment the process dies: no pid to mistake and no time-out to sit through, across containers too.
 */
export async function own(folder: string): Promise<Release> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    // Two that claim at once both step back.
    if (attempt > 0) await sleep(backoffMs(attempt - 1));
    const release = await (process.platform === "win32" ? claimPipe(folder) : claimSocket(folder));
    if (release) return release;
  }
  throw new CodexError("store_locked", `The store in ${folder} is in use. Close its owner, or use another folder.`);
}

async function listen(path: string): Promise<Server> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(path), "listening");
  return server.unref();
}

async function claimPipe(folder: string): Promise<Release | undefined> {
  const name = createHash("sha256").update(folder.toLowerCase()).digest("hex");
  const server = await listen(`\\\\.\\pipe\\codex-harness-${name}`).catch(() => undefined);
  return server && (async () => void server.close());
}

async function claimSocket(folder: string): Promise<Release | undefined> {
  const name = `owner-${randomBytes(6).toString("hex")}`;
  // A socket's path may be about 100 bytes, so the folder is reached through a short link.
  const scratch = await mkdtemp(join(tmpdir(), "ch-"));
  const link = join(scratch, "s");
  let server: Server | undefined;
  const release = async (): Promise<void> => {
    server?.close();
    // Closing the socket ended the claim. If its file has to stay, as on a read-only disk, the next owner removes it.
    await rm(join(folder, name), { force: true }).catch(() => {});
  };
  let owned = false;
  try {
    await symlink(folder, link);
    server = await listen(join(link, name));
    const rivals = (await readdir(folder)).filter((file) => /^owner-[0-9a-f]{12}$/.test(file) && file !== name);
    for (const rival of rivals) {
      if (await isLive(join(link, rival))) return undefined;
      await rm(join(folder, rival), { force: true });
    }
    // This fails if a rival took our socket for a dead one before it listened.
    owned = await chmod(join(folder, name), 0o600).then(
      () => true,
      () => false,
    );
    return owned ? release : undefined;
  } finally {
    if (!owned) await release();
    await rm(scratch, { recursive: true, force: true });
  }
}

function isLive(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(Boolean(socket.destroy())));
    socket.on("error", ({ code }: NodeJS.ErrnoException) => resolve(code !== "ECONNREFUSED" && code !== "ENOENT"));
  });
}
