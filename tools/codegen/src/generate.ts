import { createHash } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { emitBundle, sortKeys } from "@codex-harness/drift/schema";
import { renderProtocol } from "./render.js";

const root = new URL("../../../", import.meta.url);
const readJson = async (path: string) => JSON.parse(await readFile(new URL(path, root), "utf8"));
const format = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

try {
  const { version, bundle } = await emitBundle(fileURLToPath(new URL("node_modules/.bin/codex", root)));
  const wanted = (await readJson("package.json")).dependencies["@openai/codex"];
  if (version !== wanted) throw new Error(`Codex ${version} is installed, but ${wanted} is pinned. Run "npm ci".`);

  // Render first, so that a failure leaves every file as it was.
  const files = await renderProtocol(bundle, version, await readJson("schema/responses.json"));
  const text = format(sortKeys(bundle));
  await writeFile(new URL("schema/bundle.json", root), text);
  const sha256 = createHash("sha256").update(text).digest("hex");
  await writeFile(new URL("schema/pin.json", root), format({ version, sha256 }));

  const generated = new URL("packages/protocol/generated/", root);
  await rm(generated, { recursive: true, force: true });
  await mkdir(new URL("validators", generated), { recursive: true });
  for (const [path, content] of files) await writeFile(new URL(path, generated), content);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
