// A change here is a change to what users may rely on. See CONTRIBUTING.md.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { expect, test } from "vitest";
import { PUBLISHED } from "./packed.js";
import { cli, folder, ROOT } from "./support.js";

const UNPROMISED = ["./internal", "./schema"];
const ENTRIES = PUBLISHED.filter(({ name }) => name !== "@codex-harness/internal").flatMap(
  ({ name, path, exports = {} }) =>
    Object.entries(exports)
      .filter(([subpath]) => !UNPROMISED.includes(subpath))
      .map(([subpath, { types }]) => ({ name: name.split("/")[1] + subpath.slice(1).replace("/", "-"), path, types })),
);

// These follow the pin, and the drift report says how they change.
const GENERATED = ["types", "index"].flatMap((file) => {
  const text = readFileSync(join(ROOT, `packages/protocol/generated/${file}.d.ts`), "utf8");
  return [...text.matchAll(/^export (?:type|interface) (\w+)/gm)].map(([, name]) => name);
});

test.each(ENTRIES)("the API of $name is as recorded", async ({ name, path, types }) => {
  const out = folder();
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(path, "package.json"),
    configObject: {
      projectFolder: path,
      mainEntryPointFilePath: join(path, types),
      compiler: {
        overrideTsconfig: {
          compilerOptions: { module: "nodenext", lib: ["esnext"], types: ["node"], skipLibCheck: true },
          files: [types],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: "api",
        reportFolder: out,
        reportTempFolder: out,
        includeForgottenExports: true,
      },
      newlineKind: "lf",
    },
  });
  Extractor.invoke(config, {
    localBuild: true,
    messageCallback: (message) => Object.assign(message, { handled: true }),
  });
  const declarations = /```ts\n(.*)```/s
    .exec(readFileSync(join(out, "api.api.md"), "utf8"))[1]
    .replace(/^ *(\/\/|\/\*\*).*\n/gm, "")
    .split(/\n\n+/)
    .filter(
      (text) =>
        name !== "protocol" || !["Schema", ...GENERATED].includes(/(?:type|interface|namespace) (\w+)/.exec(text)?.[1]),
    );
  // A constant is only the source of a type. A further entry of a package shares the types of its main one.
  const main = name.includes("-") ? readFileSync(join(ROOT, `test/api/${name.split("-")[0]}.txt`), "utf8") : "";
  const hidden = declarations
    .flatMap((text) => /^(?:type|interface|class) (\w+)/.exec(text)?.[1] ?? [])
    .filter((type) => !new RegExp(`^export (\\{ |\\w+ )?${type}\\b`, "m").test(main + declarations.join("\n")));
  expect.soft(hidden, "These types are in a public signature, but cannot be imported").toEqual([]);
  await expect(`${declarations.join("\n\n").trim()}\n`).toMatchFileSnapshot(`api/${name}.txt`);
});

test("the command line is as recorded", async () => {
  async function helpOf(...words) {
    const { stdout } = await cli([...words, "--help"]);
    const below = [...(stdout.split("Commands:")[1] ?? "").matchAll(/^ {2}(?!help)(\w+)/gm)];
    return [stdout, ...(await Promise.all(below.map(([, word]) => helpOf(...words, word))))].join("\n");
  }
  await expect(await helpOf()).toMatchFileSnapshot("api/cli.txt");
});
