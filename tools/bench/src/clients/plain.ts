// The runtime as most programs use it: with no listener for drift, it loads no validators for what Codex sends.
import { connect } from "@codex-harness/runtime";
import type { Open } from "./client.js";
import { threadOn } from "./runtime.js";

export const open: Open = async ({ codexPath, codexHome, cwd }) => {
  const codex = await connect({ codexPath, codexHome });
  return { close: () => codex.close(), thread: () => threadOn(codex, cwd) };
};
