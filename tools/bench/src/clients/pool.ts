import { createPool } from "@codex-harness/runtime";
import type { Open } from "./client.js";
import { connectTo, threadOn } from "./runtime.js";

export const open: Open = async (target) => {
  const pool = createPool({ connect: () => connectTo(target), prestart: true });
  await pool.ready();
  return { close: () => pool.close(), thread: async () => threadOn((await pool.lease()).codex, target.cwd) };
};
