import type { Open } from "./client.js";
import { connectTo, threadOn } from "./runtime.js";

export const open: Open = async (target) => {
  const codex = await connectTo(target);
  return { close: () => codex.close(), thread: () => threadOn(codex, target.cwd, true) };
};
