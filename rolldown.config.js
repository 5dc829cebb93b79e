// Run from a package's folder. Node spends more time opening modules than running them, so the
// packages on the start-up path ship as a few files. Their dependencies stay outside.
import { readFileSync } from "node:fs";

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
const names = Object.values(exports).map((entry) => entry.default.slice("./dist/".length, -".js".length));

export default {
  input: Object.fromEntries(names.map((name) => [name, `src/${name}.ts`])),
  platform: "node",
  external: [/^(?!src\/)[@a-z]/, /^\.\.\/generated\//],
  makeAbsoluteExternalsRelative: false,
  output: { dir: "dist", sourcemap: true, cleanDir: true, minifyInternalExports: false, polyfillRequire: false },
};
