import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, readText } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Change } from "../diff/changes.js";

/** The key that holds the format's version, and tells a baseline from a project's sources. */
export const BASELINE_MARK = "codexHarnessDriftBaseline";
const FORMAT = 1;
const MAX_BYTES = 16 * 1024 * 1024;

/** A change that somebody has looked at. Fields that they have added, such as a reason, are kept. */
export interface AcceptedChange extends Pick<Change, "path" | "message" | "direction"> {
  /** It is accepted for these alone. */
  methods: string[];
}

/** Fields that somebody has added to the file are kept too. */
interface Baseline {
  accepted: AcceptedChange[];
}

export const keyOf = ({ path, message, direction }: Omit<AcceptedChange, "methods">): string =>
  JSON.stringify([path, message, direction]);

export async function readBaseline(path: string, { mayBeMissing }: { mayBeMissing: boolean }): Promise<Baseline> {
  const unusable = (why: string): CodexError => new CodexError("invalid_option", `The baseline ${path} ${why}`);
  if (!existsSync(path)) {
    if (mayBeMissing) return { accepted: [] };
    throw unusable("does not exist. Write it with --update-baseline.");
  }
  const text = await readText(`the baseline ${path}`, path, MAX_BYTES);
  if (text.trim() === "") return { accepted: [] };
  let parsed: Record<string, unknown> | null;
  try {
    parsed = JSON.parse(text);
  } catch (error) {
    throw unusable(`is not valid JSON: ${messageOf(error)}. Mend it, or delete it and write it again.`);
  }
  const { [BASELINE_MARK]: format, accepted } = parsed ?? {};
  if (typeof format === "number" && format > FORMAT) throw unusable("is from a newer release. Upgrade codex-harness.");
  if (format !== FORMAT || !Array.isArray(accepted)) throw unusable("is some other file, and is left as it is.");
  const faulty = accepted.findIndex((entry) => !isEntry(entry));
  if (faulty >= 0) throw unusable(`lacks path, message, direction or methods in entry ${faulty + 1}.`);
  return { ...parsed, accepted };
}

function isEntry(entry: Partial<AcceptedChange> | null): boolean {
  const { path, message, direction, methods } = entry ?? {};
  return Array.isArray(methods) && [path, message, direction, ...methods].every((one) => typeof one === "string");
}

/** Sorted, with no versions, places or times, so that the file changes only when what is accepted does. */
export async function writeBaseline(path: string, baseline: Baseline): Promise<void> {
  const accepted = baseline.accepted.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, `${JSON.stringify({ [BASELINE_MARK]: FORMAT, ...baseline, accepted }, null, 2)}\n`);
  } catch (cause) {
    throw new CodexError("invalid_option", `Cannot write the baseline ${path}: ${messageOf(cause)}`, { cause });
  }
}
