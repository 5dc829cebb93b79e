import { randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";

export interface ReplaceOptions {
  /** The folder for the temporary file, on the same file system. */
  scratch?: string;
  /** Asked while the text is being written, so that the two waits overlap. */
  mayReplace?(): Promise<boolean>;
}

/**
 * Writes a private file whole or not at all, by way of a temporary one. Resolves to whether it did.
 * write-file-atomic and atomically do not fit: they hook the host's signals and overlook a short write.
 */
export async function replaceFile(
  file: string,
  text: string,
  { scratch = dirname(file), mayReplace }: ReplaceOptions = {},
): Promise<boolean> {
  const temporary = join(scratch, `.${randomUUID()}.tmp`);
  const [written, allowed] = [writeNew(temporary, text), mayReplace?.() ?? true];
  let replaced = false;
  try {
    await Promise.allSettled([written, allowed]);
    if (!(await allowed)) return false;
    await written;
    await rename(temporary, file);
    replaced = true;
    return true;
  } finally {
    if (!replaced) await rm(temporary, { force: true }).catch(() => {});
  }
}

async function writeNew(file: string, text: string): Promise<void> {
  const create = (): Promise<FileHandle> => open(file, "wx", 0o600);
  const handle = await create().catch(() => mkdir(dirname(file), { recursive: true, mode: 0o700 }).then(create));
  try {
    await handle.writeFile(text);
    await handle.sync();
  } finally {
    await handle.close();
  }
}
