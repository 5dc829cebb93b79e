// Run from a package's folder. Node spends more time opening modules than running them, so the
// packages on the start-up path ship as a few files. Their dependencies stay outside.
import { readFileSync } from "node:fs";

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
const names = Object.values(exports).map((entry) => entry.default.slice("./dist/".length, -".js".length));

// For `runtime`: one file with all that starting a server needs, and one that loads while the server starts.
const groups = [
  { name: "start", priority: 1, test: /runtime\/src\/(client\/connect|thread\/options|tools\/tool)\.ts$/ },
  { name: "threads", test: /runtime\/src\/client\/codex\.ts$/ },
];

export default {
  input: Object.fromEntries(names.map((name) => [name, `src/${name}.ts`])),
  platform: "node",
  external: [/^(?!src\/)[@a-z]/, /^\.\.\/generated\/loaders/],
  makeAbsoluteExternalsRelative: false,
  output: {
    dir: "dist",
    sourcemap: true,
    cleanDir: true,
    minifyInternalExports: false,
    polyfillRequire: false,
    comments: { jsdoc: false },
    codeSplitting: { groups },
  },
};
