import { randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";

/**
 * Writes a private file whole or not at all, by way of a temporary one in `scratch`, on the same file system.
 * write-file-atomic and atomically do not fit: they hook the host's signals and overlook a short write.
 */
export async function replaceFile(file: string, text: string, scratch = dirname(file)): Promise<void> {
  const temporary = join(scratch, `.${randomUUID()}.tmp`);
  const create = (): Promise<FileHandle> => open(temporary, "wx", 0o600);
  const handle = await create().catch(() => mkdir(scratch, { recursive: true, mode: 0o700 }).then(create));
  try {
    try {
      await handle.writeFile(text);
      await handle.sync();
    } finally {
      await handle.close();
    }
    await rename(temporary, file);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    throw error;
  }
}
