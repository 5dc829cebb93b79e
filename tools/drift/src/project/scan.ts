import { readFile, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { abortError, existingFolder, messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { BASELINE_MARK } from "../baseline/file.js";
import type { Use } from "../diff/changes.js";
import { methodsOfPackage } from "../used-methods.js";
import { filesOf } from "./files.js";
import { methodsIn, packagesIn } from "./mentions.js";

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const NO_SOURCE = /\.(mdx?|markdown|rst|adoc|txt|log|lock|map)$|(^|\/)(package-lock\.json|pnpm-lock\.yaml)$/i;
const GENERATED = /generated|do not (edit|modify)|"\$schema"|"definitions"/i;
/** A generated file that names this many describes the protocol, and does not use it. */
const MANY_METHODS = 40;

export interface Scan {
  root: string;
  /** The first place in each file that names a method, and then those that it reaches through our packages. */
  uses: Use[];
  notes: string[];
}

/** Finds the methods that a project uses. */
export async function scanProject(folder: string, known: ReadonlySet<string>, signal?: AbortSignal): Promise<Scan> {
  const root = existingFolder("The project", folder);
  const [own, packages, notes] = [[] as Use[], new Map<string, Omit<Use, "method">>(), [] as string[]];
  for (const file of await filesOf(root, signal)) {
    if (signal?.aborted) throw abortError("The drift check", signal);
    if (NO_SOURCE.test(file)) continue;
    const text = await sourceOf(join(root, file));
    if (text === undefined) notes.push(`${file} is over ${MAX_FILE_BYTES} bytes, and was not read.`);
    if (!text || text.slice(0, 200).includes(BASELINE_MARK)) continue;

    const methods = methodsIn(text, known);
    if (methods.length >= MANY_METHODS && GENERATED.test(text.slice(0, 500)))
      notes.push(`${file} was left out, as a generated description of the protocol.`);
    else own.push(...methods.map(({ name, line }) => ({ method: name, file, line })));
    const isManifest = basename(file) === "package.json";
    for (const { name, line } of packagesIn(text, isManifest)) {
      if (!packages.has(name) || isManifest) packages.set(name, { file, line, through: `@codex-harness/${name}` });
    }
  }
  const indirect = [...packages].flatMap(([name, place]) =>
    methodsOfPackage(name).map((method) => ({ method, ...place })),
  );
  return { root, uses: [...own, ...indirect], notes };
}

/** Empty for a binary, and nothing for a file that is too large. */
async function sourceOf(path: string): Promise<string | undefined> {
  try {
    if ((await stat(path)).size > MAX_FILE_BYTES) return undefined;
    const bytes = await readFile(path);
    const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
    const text = new TextDecoder(encoding).decode(bytes);
    return text.slice(0, 100).includes("\0") ? "" : text;
  } catch (cause) {
    throw new CodexError("invalid_option", `Cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}
