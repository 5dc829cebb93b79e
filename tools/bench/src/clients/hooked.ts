import { openWith } from "./bridge.js";
import type { Open } from "./client.js";

export const open: Open = openWith({ hooks: { beforeToolCall: () => undefined } });
