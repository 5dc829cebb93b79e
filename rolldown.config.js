// Run from a package's folder. Node spends more time opening modules than running them, so the
// packages on the start-up path ship as a few files. Their dependencies stay outside.
import { readFileSync } from "node:fs";
import { builtinModules } from "node:module";
import { esmExternalRequirePlugin } from "rolldown/plugins";
import { inlinedLicences } from "./scripts/inlined-licences.js";

const { exports, devDependencies = {} } = JSON.parse(readFileSync("package.json", "utf8"));
const names = Object.values(exports).map((entry) => entry.default.slice("./dist/".length, -".js".length));

// A CommonJS library has no `require` once a user bundles it into an ES module. So each is a devDependency,
// and is built in here, with imports for Node's own modules. So is a library that npm installs in a package's own
// folder, which an install from git would lack.
const NODE = new RegExp(`^(node:.*|${builtinModules.join("|")})$`);
const NATIVE_EXTRAS = ["bufferutil", "utf-8-validate", "pg-native"];

function isExternal(id, importer = "") {
  // Node's modules are left to the plugin, and the helpers for `await using` come with rolldown.
  if (NODE.test(id) || id.startsWith("@oxc-project/")) return false;
  if (importer.includes("node_modules")) return NATIVE_EXTRAS.includes(id);
  return /^(?!src\/)[@#a-z]|^\.\.\/generated\//.test(id) && !(id in devDependencies);
}

export default {
  input: Object.fromEntries(names.map((name) => [name, `src/${name}.ts`])),
  platform: "node",
  transform: { target: "node20" },
  external: isExternal,
  plugins: [esmExternalRequirePlugin({ external: [NODE] }), inlinedLicences()],
  makeAbsoluteExternalsRelative: false,
  output: {
    dir: "dist",
    sourcemap: true,
    cleanDir: true,
    minifyInternalExports: false,
    polyfillRequire: false,
    comments: { jsdoc: false },
  },
};
