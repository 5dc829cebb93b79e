// [BENCH_RELEASE=PATH] npm run bench [-- SUITE…]
import { installPeers } from "./peers.js";
import { SUITES } from "./suites.js";

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES);
const unknown = names.find((name) => !Object.hasOwn(SUITES, name));
if (unknown) {
  console.error(`There is no suite named ${unknown}. Use any of: ${Object.keys(SUITES).join(", ")}.`);
  process.exit(2);
}

installPeers();
console.log("| Work | Floor | Best peer | Ours | Target |\n|---|---|---|---|---|");
for (const name of names) {
  const start = performance.now();
  for (const row of (await SUITES[name]?.()) ?? []) console.log(`| ${row.join(" | ")} |`);
  console.error(`${name} took ${((performance.now() - start) / 1000).toFixed(0)} s.`);
}
