import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { scriptedHome } from "@codex-harness/testing";
import { join as shellCommand } from "shlex";
import { measure, type Sample } from "./measure.js";

const ROUNDS = 11;

await using home = await scriptedHome();
const codexPath = join(home.cwd, "stand-in");
const standIn = shellCommand([process.execPath, fileURLToPath(new URL("stand-in.js", import.meta.url))]);
await writeFile(codexPath, `#!/bin/sh\nexec ${standIn}\n`, { mode: 0o700 });
const target = { codexPath, codexHome: home.codexHome, cwd: home.cwd };

type Pair = Record<"bare" | "runtime", Sample>;
const deltas = (await measure("deltas", ["bare", "runtime"], target, ROUNDS)) as Pair;
const ready = (await measure("ready", ["bare", "runtime"], target, ROUNDS)) as Pair;

const row = (work: string, pair: Pair, unit: keyof Sample, result: string, goal: string): string =>
  `| ${work} | ${pair.bare[unit].toFixed(0)} ${unit} | ${pair.runtime[unit].toFixed(0)} ${unit} | ${result} | ${goal} |`;
const ratio = (pair: Pair, unit: keyof Sample): string => `${(pair.runtime[unit] / pair.bare[unit]).toFixed(2)}×`;

console.log("| Work | Bare | Ours | Against bare | Target |\n|---|---|---|---|---|");
console.log(row("200,000 deltas, time", deltas, "ms", ratio(deltas, "ms"), "1.5×"));
console.log(row("200,000 deltas, peak memory", deltas, "mib", ratio(deltas, "mib"), "1.3×"));
console.log(
  row("Import to a started thread", ready, "ms", `+${(ready.runtime.ms - ready.bare.ms).toFixed(0)} ms`, "+50 ms"),
);
