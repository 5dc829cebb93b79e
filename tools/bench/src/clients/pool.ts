import { setTimeout as sleep } from "node:timers/promises";
import { createPool } from "@codex-harness/runtime";
import type { Open } from "./client.js";
import { connectTo, threadOn } from "./runtime.js";

export const open: Open = async (target) => {
  const pool = createPool({ connect: () => connectTo(target), prestart: true });
  await pool.ready();
  // A message does not come in the very moment that the warm-up ends.
  await sleep(300);
  return { close: () => pool.close(), thread: async () => threadOn((await pool.lease()).codex, target.cwd) };
};
