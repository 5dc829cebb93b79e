import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, readText } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Change } from "../diff/changes.js";

/** The key that holds the format's version, and tells a baseline from a project's sources. */
export const BASELINE_MARK = "codexHarnessDriftBaseline";
const FORMAT = 2;
const MAX_BYTES = 16 * 1024 * 1024;

/** A change that somebody has looked at. Fields that they have added, such as a reason, are kept. */
export interface AcceptedChange extends Pick<Change, "path" | "subject" | "direction"> {
  /** Absent in format 1, which names a change by its `message`. */
  kind?: Change["kind"];
  message?: string;
  /** It is accepted for these alone. */
  methods: string[];
}

/** Fields that somebody has added to the file are kept too. */
interface Content {
  accepted: AcceptedChange[];
}

export interface Baseline {
  content: Content;
  find(change: Change): AcceptedChange | undefined;
}

/** The fields that name a change, in each format. All but `subject` are required. */
const NAMED_BY = { 1: ["path", "message", "direction"], 2: ["path", "kind", "subject", "direction"] } as const;
type Format = keyof typeof NAMED_BY;

const keyOf = (entry: AcceptedChange, format: Format): string =>
  JSON.stringify(NAMED_BY[format].map((field) => entry[field]));

export function baselineOf(content: Content = { accepted: [] }, format: Format = FORMAT): Baseline {
  const entries = new Map(content.accepted.map((entry) => [keyOf(entry, format), entry]));
  return { content, find: (change) => entries.get(keyOf(change, format)) };
}

/** The entry that accepts a change, with what people added to its old one. */
export function entryFor(change: Change, methods: string[], old: AcceptedChange | undefined): AcceptedChange {
  const { kind, path, subject, direction } = change;
  const { message: _, ...kept } = old ?? {};
  // The first spread sets the order of the keys.
  const name = { kind, path, subject, direction, methods };
  return { ...name, ...kept, ...name };
}

export async function readBaseline(path: string, { mayBeMissing }: { mayBeMissing: boolean }): Promise<Baseline> {
  const unusable = (why: string): CodexError => new CodexError("invalid_option", `The baseline ${path} ${why}`);
  if (!existsSync(path)) {
    if (mayBeMissing) return baselineOf();
    throw unusable("does not exist. Write it with --update-baseline.");
  }
  const text = await readText(`the baseline ${path}`, path, MAX_BYTES);
  if (text.trim() === "") return baselineOf();
  let parsed: Record<string, unknown> | null;
  try {
    parsed = JSON.parse(text);
  } catch (error) {
    throw unusable(`is not valid JSON: ${messageOf(error)}. Mend it, or delete it and write it again.`);
  }
  const { [BASELINE_MARK]: format, accepted, ...added } = parsed ?? {};
  if (typeof format === "number" && format > FORMAT) throw unusable("is from a newer release. Upgrade codex-harness.");
  if ((format !== 1 && format !== 2) || !Array.isArray(accepted))
    throw unusable("is some other file, and is left as it is.");
  const required = NAMED_BY[format].filter((field) => field !== "subject");
  const isEntry = (entry: Partial<AcceptedChange> | null): boolean =>
    Array.isArray(entry?.methods) &&
    [...required.map((field) => entry[field]), ...entry.methods].every((one) => typeof one === "string");
  const faulty = accepted.findIndex((entry) => !isEntry(entry));
  if (faulty >= 0) throw unusable(`lacks ${required.join(", ")} or methods in entry ${faulty + 1}.`);
  return baselineOf({ ...added, accepted }, format);
}

/** Sorted, with no versions, places or times, so that the file changes only when what is accepted does. */
export async function writeBaseline(path: string, content: Content): Promise<void> {
  const entries = new Map(content.accepted.map((entry) => [keyOf(entry, FORMAT), entry]));
  const accepted = [...entries.keys()].sort().map((key) => entries.get(key));
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, `${JSON.stringify({ [BASELINE_MARK]: FORMAT, ...content, accepted }, null, 2)}\n`);
  } catch (cause) {
    throw new CodexError("invalid_option", `Cannot write the baseline ${path}: ${messageOf(cause)}`, { cause });
  }
}
