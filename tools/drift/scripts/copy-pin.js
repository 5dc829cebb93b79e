// An installed package has no checkout to read the pin from, and a bundle has no files. So the pin becomes a module.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";

const [from, to] = ["../../../schema/", "../dist/pin/"].map((path) => new URL(path, import.meta.url));
const lines = ["pin", "bundle", "responses"].map((name) => {
  const compact = JSON.stringify(JSON.parse(readFileSync(new URL(`${name}.json`, from), "utf8")));
  return `export const ${name} = ${JSON.stringify(compact)};\n`;
});
const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
lines.push(`export const release = ${JSON.stringify(version)};\n`);
mkdirSync(to, { recursive: true });
writeFileSync(new URL("index.js", to), lines.join(""));
// They credit the schema.
for (const name of ["README.md", "LICENSE"]) cpSync(new URL(name, from), new URL(name, to));
