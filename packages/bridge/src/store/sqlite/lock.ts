import { join } from "node:path";
import { messageOf } from "@codex-harness/internal";
import { connect, createPrivately } from "./driver.js";

/**
 * Makes the caller the one owner of a folder, and returns what ends that. Nothing means that it has an owner, in this
 * process or another. The system drops the lock when its process dies.
 */
export function lockDirectory(path: string): (() => void) | undefined {
  const file = join(path, "codex-harness.lock");
  createPrivately(file);
  const connection = connect(file);
  try {
    // Of two that try at once, one has to wait for the other to step back.
    connection.exec("PRAGMA busy_timeout = 50; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  } catch (error) {
    connection.close();
    if (messageOf(error).includes("is locked")) return undefined;
    throw error;
  }
  let isHeld = true;
  return () => {
    if (isHeld) connection.close();
    isHeld = false;
  };
}
