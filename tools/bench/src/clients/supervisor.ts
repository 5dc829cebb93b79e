import { supervise } from "@codex-harness/supervision";
import type { Open } from "./client.js";

/** Any prompt lists the threads, and the answer is how many there are. */
export const open: Open = async ({ codexPath, codexHome }) => {
  const supervisor = await supervise({ codexPath, codexHome, onDrift: (drift) => console.error(drift.message) });
  const list = async (): Promise<number> => {
    let count = 0;
    for await (const _ of supervisor.sessions()) count++;
    return count;
  };
  return { close: () => supervisor.close(), thread: async () => list };
};
