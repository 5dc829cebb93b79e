// @codex-harness/sdk, which keeps its server between turns.
import { Codex } from "@codex-harness/sdk";
import type { Open } from "./client.js";
import { openWith } from "./sdk-program.js";

export const open: Open = openWith(Codex);
