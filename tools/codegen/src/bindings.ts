// npm run bindings -- LANGUAGE [--out DIR]
import { mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { mapChildren, mapValues, methodsOf, normalize, type Schema } from "@codex-harness/drift/schema";
import { InputData, JSONSchemaInput, quicktypeMultiFile } from "quicktype-core";
import { main, readJson, readResponseNames } from "./workspace.js";

const LANGUAGES = {
  python: { lang: "python", outputFilename: "codex_protocol.py", rendererOptions: {} },
  go: { lang: "go", outputFilename: "codex_protocol.go", rendererOptions: { package: "codex" } },
  csharp: { lang: "csharp", outputFilename: "CodexProtocol.cs", rendererOptions: { namespace: "Codex" } },
  rust: { lang: "rust", outputFilename: "codex_protocol.rs", rendererOptions: { visibility: "public" } },
  java: { lang: "java", outputFilename: "CodexProtocol.java", rendererOptions: { package: "codex" } },
} as const;

function withPointers(schema: Schema): Schema {
  const copy = mapChildren(schema, withPointers);
  return copy.$ref ? { ...copy, $ref: `#/definitions/${copy.$ref}` } : copy;
}

await main(async () => {
  const { values, positionals } = parseArgs({ options: { out: { type: "string" } }, allowPositionals: true });
  const name = positionals[0]?.toLowerCase().replace("#", "sharp") ?? "";
  if (!Object.hasOwn(LANGUAGES, name)) throw new Error(`Name a language: ${Object.keys(LANGUAGES).join(", ")}.`);

  const definitions = normalize(await readJson("schema/bundle.json"));
  const methods = methodsOf(definitions, await readResponseNames());
  // quicktype merges a union into one class, so each method's own types are emitted and not the envelopes.
  const types = new Set(methods.flatMap(({ params, result }) => [params ?? [], result ?? []].flat()));
  const input = new JSONSchemaInput(undefined);
  await input.addSource({
    name: "protocol",
    uris: ["protocol#/types/"],
    schema: JSON.stringify({
      definitions: mapValues(definitions, withPointers),
      types: Object.fromEntries([...types].map((type) => [type, withPointers({ $ref: type })])),
    }),
  });
  const inputData = new InputData();
  inputData.addInput(input);
  const files = await quicktypeMultiFile({ inputData, ...LANGUAGES[name as keyof typeof LANGUAGES] });

  const folder = resolve(process.env.INIT_CWD ?? ".", values.out ?? join("bindings", name));
  await mkdir(folder, { recursive: true });
  for (const [file, { lines }] of files) await writeFile(join(folder, file), lines.join("\n"));
  const table = methods.map(({ kind, name: method, params, result }) => ({ kind, method, params, result }));
  await writeFile(join(folder, "methods.json"), `${JSON.stringify(table, null, 2)}\n`);
  console.log(`Wrote ${folder}. It derives from the OpenAI Codex schema, under Apache-2.0.`);
});
