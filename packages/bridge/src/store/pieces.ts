// How a rollout is kept in a store.
import { createHash } from "node:crypto";
import { closeSync, openSync, readSync } from "node:fs";

/** The most of a rollout that one record holds. */
export const PIECE_BYTES = 1024 * 1024;
export const TAIL_BYTES = 4096;

export const digestOf = (tail: Uint8Array): string => createHash("sha256").update(tail).digest("hex");

/** The `tail` of a file's first `size` bytes. */
export function tailOf(path: string, size: number): string {
  const [file, bytes] = [openSync(path, "r"), Buffer.alloc(Math.min(size, TAIL_BYTES))];
  readSync(file, bytes, 0, bytes.length, size - bytes.length);
  closeSync(file);
  return digestOf(bytes);
}
