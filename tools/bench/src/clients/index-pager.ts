import type { Open } from "./client.js";
import { openWith } from "./pager.js";

/** A harder floor, which asks Codex's index alone and so can miss threads. */
export const open: Open = openWith({ useStateDbOnly: true });
