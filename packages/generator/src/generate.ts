import { resolve } from "node:path";
import { installCodex, loadBinary } from "@codex-harness/drift/schema";
import { abortError, checkOptions, messageOf, type Shape } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { requireOwnFolder, staleFiles, writeFolder } from "./folder.js";
import { renderProtocol } from "./render.js";

export interface GenerateOptions {
  /** A folder that is new, empty or generated before. */
  out: string;
  /** Default: `CODEX_PATH`, an installed `@openai/codex`, then `PATH`. */
  codexPath?: string;
  /** A version that npm installs into a cache, in place of `codexPath`. */
  codexVersion?: string;
  /** Only compares, and writes nothing. */
  check?: boolean;
  /** How long each run of Codex may take. Default: 30,000, and 600,000 for an install. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface GenerateResult {
  /** Of the Codex that was read. */
  version: string;
  /** The folder's absolute path. */
  out: string;
  /** The files in it that were out of date. Without `check`, they no longer are. */
  stale: string[];
  /** The methods whose result is typed as `unknown`, since no type in the schema is named after them. */
  unknownResults: string[];
}

const OPTIONS: Shape<GenerateOptions> = {
  out: "string",
  codexPath: "string",
  codexVersion: "string",
  check: "boolean",
  timeoutMs: "limit",
  signal: "signal",
};

/** Writes the types, the method table and the validators of a Codex binary, for `connect({ protocol })`. */
export async function generateProtocol(options: GenerateOptions): Promise<GenerateResult> {
  checkOptions(options, OPTIONS, "generate");
  const { codexPath, codexVersion, check, signal, timeoutMs } = options;
  if (!options.out) throw new CodexError("invalid_option", "out is missing. Name the folder to write to.");
  if (codexPath !== undefined && codexVersion !== undefined) {
    throw new CodexError("invalid_option", "codexPath and codexVersion each name a Codex. Give one of them.");
  }
  const out = resolve(options.out);
  const unusableFolder = (cause: unknown): never => {
    if (cause instanceof CodexError) throw cause;
    throw new CodexError("invalid_option", `Cannot use the folder ${out}: ${messageOf(cause)}.`, { cause });
  };
  await requireOwnFolder(out).catch(unusableFolder);

  const limits = { signal, timeoutMs };
  const binary = codexVersion === undefined ? codexPath : await installCodex(codexVersion, limits);
  const { side, definitions, methods } = await loadBinary(binary, limits);
  const files = await renderProtocol(side.version, definitions, methods).catch((cause) => {
    const message = `Cannot generate from Codex ${side.version}: ${messageOf(cause)} A newer codex-harness may read it.`;
    throw new CodexError("schema_unavailable", message, { cause });
  });
  if (signal?.aborted) throw abortError("Generating", signal);

  const stale = await (check ? staleFiles : writeFolder)(out, files).catch(unusableFolder);
  const unmatched = methods.filter(({ kind, result }) => kind.endsWith("Request") && !result);
  return { version: side.version, out, stale, unknownResults: unmatched.map(({ name }) => name) };
}
