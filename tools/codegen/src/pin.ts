import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { emitBundle, methodsOf, normalize, sortKeys } from "@codex-harness/drift/schema";
import { renderProtocol, writeFolder } from "@codex-harness/generator/internal";
import { likelyResponses } from "./candidates.js";
import { ROOT, readResponseNames } from "./workspace.js";

const format = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** The contents of packages/protocol/generated. No result is left `unknown` there, since those types are public. */
export async function renderPin(
  bundle: unknown,
  version: string,
  responseNames: Record<string, string>,
): Promise<Map<string, string>> {
  const definitions = normalize(bundle);
  const methods = methodsOf(definitions, responseNames);
  const unmatched = methods.filter((method) => method.kind.endsWith("Request") && !method.result);
  if (unmatched.length === 0) return renderProtocol(version, definitions, methods);
  const lines = unmatched.map(
    (method) => `  ${method.name}: ${likelyResponses(method, methods, definitions).join(", ") || "none is likely"}`,
  );
  const advice = "Add each to schema/responses.json. The likely types, best first:";
  throw new Error(`No response type is known for these methods. ${advice}\n${lines.join("\n")}`);
}

/** Renders the pin and the generated code for a binary. Nothing changes until `write` is called. */
export async function preparePin(codexPath: string): Promise<{ version: string; write(): Promise<void> }> {
  const { version, bundle } = await emitBundle(codexPath);
  const files = await renderPin(bundle, version, await readResponseNames());
  const text = format(sortKeys(bundle));
  const sha256 = createHash("sha256").update(text).digest("hex");
  return {
    version,
    async write() {
      await writeFile(new URL("schema/bundle.json", ROOT), text);
      await writeFile(new URL("schema/pin.json", ROOT), format({ version, sha256 }));
      await writeFolder(fileURLToPath(new URL("packages/protocol/generated", ROOT)), files);
    },
  };
}
