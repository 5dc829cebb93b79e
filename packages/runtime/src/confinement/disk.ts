import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import type { Connection } from "@codex-harness/transport";

/** The files of the machine that Codex runs on. */
export interface Disk {
  /** Whether they are the host's own. */
  isOurs: boolean;
  /** Makes the folders above it too. */
  mkdir(path: string): Promise<void>;
  writeFile(path: string, bytes: Uint8Array): Promise<void>;
  readFile(path: string): Promise<Buffer>;
  /** Takes a folder with all that is in it, and a path that is missing. */
  remove(path: string): Promise<void>;
}

export const OUR_DISK: Disk = {
  isOurs: true,
  mkdir: async (path) => void (await mkdir(path, { recursive: true, mode: 0o700 })),
  writeFile: (path, bytes) => writeFile(path, bytes),
  readFile: (path) => readFile(path),
  remove: (path) => rm(path, { recursive: true, force: true, maxRetries: 2 }),
};

export function diskThrough(connection: Pick<Connection, "request">): Disk {
  return {
    isOurs: false,
    mkdir: async (path) => void (await connection.request("fs/createDirectory", { path, recursive: true })),
    async writeFile(path, bytes) {
      await connection.request("fs/writeFile", { path, dataBase64: Buffer.from(bytes).toString("base64") });
    },
    readFile: async (path) => Buffer.from((await connection.request("fs/readFile", { path })).dataBase64, "base64"),
    remove: async (path) => void (await connection.request("fs/remove", { path, recursive: true, force: true })),
  };
}
