// @openai/codex-sdk, which starts a process for each turn.
import type { Codex } from "@codex-harness/sdk";
import { importPeer } from "../peers.js";
import type { Open } from "./client.js";
import { openWith } from "./sdk-program.js";

export const open: Open = openWith((await importPeer<{ Codex: typeof Codex }>("@openai/codex-sdk")).Codex);
