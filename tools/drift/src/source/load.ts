import { createHash } from "node:crypto";
import { stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { resolveCodex } from "@codex-harness/transport";
import * as pinned from "#pin";
import { BUNDLE_FILE, emitBundle, readBundle } from "../schema/emit.js";
import { type Method, methodsOf } from "../schema/methods.js";
import { type Definitions, normalize, referencesOf, sortKeys } from "../schema/normalize.js";
import { TESTED } from "../used-methods.js";
import type { Limits } from "./program.js";

/** One of the two things that were compared. */
export interface Side {
  kind: "pin" | "binary" | "bundle";
  /** "unknown" for a saved bundle that no pin describes. */
  version: string;
  /** The path of the binary or the bundle, or "pin". */
  source: string;
}

export interface Protocol {
  side: Side;
  definitions: Definitions;
  methods: Method[];
}

export async function loadPin(): Promise<Protocol> {
  return protocolOf({ kind: "pin", version: JSON.parse(pinned.pin).version, source: "pin" }, JSON.parse(pinned.bundle));
}

export async function loadBinary(codexPath: string | undefined, limits: Limits): Promise<Protocol> {
  const source = await resolveCodex({ codexPath });
  const { version, bundle } = await emitBundle(source, limits);
  return protocolOf({ kind: "binary", version, source }, bundle);
}

/** Takes a binary, a saved bundle, or the folder that Codex emitted a bundle into. */
export async function loadPath(path: string, limits: Limits): Promise<Protocol> {
  const found = await stat(path).catch(() => undefined);
  const runnable = process.platform === "win32" ? /\.(exe|cmd)$/i.test(path) : found?.isFile() && found.mode & 0o111;
  if (!/\.json$/i.test(path) && (!found || runnable)) return loadBinary(found ? resolve(path) : path, limits);

  const source = found?.isDirectory() ? resolve(path, BUNDLE_FILE) : resolve(path);
  const bundle = await readBundle(source);
  const protocol = await protocolOf({ kind: "bundle", version: "unknown", source }, bundle);
  protocol.side.version = (await pinnedVersion(bundle, dirname(source))) ?? "unknown";
  return protocol;
}

/** A bundle does not state its version, but a pin.json with its checksum does. */
async function pinnedVersion(bundle: unknown, folder: string): Promise<string | undefined> {
  const text = `${JSON.stringify(sortKeys(bundle), null, 2)}\n`;
  const sha256 = createHash("sha256").update(text).digest("hex");
  const pins = [await readBundle(join(folder, "pin.json")).catch(() => undefined), JSON.parse(pinned.pin), ...TESTED];
  const pin = (pins as ({ sha256?: unknown; version?: unknown } | undefined)[]).find((one) => one?.sha256 === sha256);
  return typeof pin?.version === "string" ? pin.version : undefined;
}

async function protocolOf(side: Side, bundle: unknown): Promise<Protocol> {
  const responseNames = JSON.parse(pinned.responses);
  try {
    const definitions = normalize(bundle);
    const methods = methodsOf(definitions, responseNames);
    if (!methods.some((method) => method.kind === "clientRequest")) throw new Error("The schema has no requests.");
    const missing = Object.values(definitions)
      .flatMap(referencesOf)
      .find((name) => !Object.hasOwn(definitions, name));
    if (missing) throw new Error(`The schema refers to ${missing} but does not define it.`);
    return { side, definitions, methods };
  } catch (cause) {
    const advice = `Give a Codex binary, or the ${BUNDLE_FILE} that one emitted.`;
    throw new CodexError("schema_unavailable", `Cannot use ${side.source}. ${messageOf(cause)} ${advice}`, { cause });
  }
}
