import { createHash } from "node:crypto";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { emitBundle, sortKeys } from "@codex-harness/drift/schema";
import { renderProtocol } from "./render.js";
import { ROOT, readResponseNames } from "./workspace.js";

const format = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** Renders the pin and the generated code for a binary. Nothing changes until `write` is called. */
export async function preparePin(codexPath: string): Promise<{ version: string; write(): Promise<void> }> {
  const { version, bundle } = await emitBundle(codexPath);
  const files = await renderProtocol(bundle, version, await readResponseNames());
  const text = format(sortKeys(bundle));
  const sha256 = createHash("sha256").update(text).digest("hex");
  return {
    version,
    async write() {
      await writeFile(new URL("schema/bundle.json", ROOT), text);
      await writeFile(new URL("schema/pin.json", ROOT), format({ version, sha256 }));
      const generated = new URL("packages/protocol/generated/", ROOT);
      await rm(generated, { recursive: true, force: true });
      await mkdir(new URL("validators", generated), { recursive: true });
      for (const [path, content] of files) await writeFile(new URL(path, generated), content);
    },
  };
}
