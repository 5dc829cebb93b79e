// Import this before a CommonJS dependency. Once such a one is bundled into an ES module, it has no `require` with which
// to load Node's own modules, and esbuild's stand-in then looks for a global one. Anywhere else this does nothing.
import { createRequire } from "node:module";

if (typeof require === "function") {
  try {
    require("node:os");
  } catch {
    globalThis.require = createRequire(process.execPath);
  }
}
