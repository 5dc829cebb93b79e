import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** A rolldown plugin that ships the licence of each library whose code is in the build. */
export function inlinedLicences() {
  return {
    name: "inlined-licences",
    generateBundle(_, bundle) {
      const files = Object.values(bundle).flatMap(({ moduleIds = [] }) => moduleIds);
      const folders = files.flatMap((file) => /^[^\0].*node_modules[/\\](@[^/\\]+[/\\])?[^/\\]+/.exec(file)?.[0] ?? []);
      const source = [...new Set(folders)].sort().map(licenceOf).join("\n\n");
      if (source) this.emitFile({ type: "asset", fileName: "THIRD-PARTY-LICENSES.txt", source });
    },
  };
}

function licenceOf(folder) {
  const read = (file) => readFileSync(join(folder, file), "utf8");
  const { name, version } = JSON.parse(read("package.json"));
  const named = (pattern) => readdirSync(folder).find((file) => pattern.test(file));
  const file = named(/^licen[cs]e/i);
  // Some keep it as the last section of their README.
  const text = file ? read(file) : /^#+ licen[cs]e.*/ims.exec(read(named(/^readme/i)))?.[0];
  if (!text) throw new Error(`${name} has no licence to ship with its code.`);
  return `===== ${name} ${version} =====\n\n${text.trim()}\n`;
}
