import type { Open } from "./client.js";
import { openWith } from "./runtime.js";

export const open: Open = openWith({ hooks: { beforeToolCall: () => undefined } });
