import { createHash, randomInt } from "node:crypto";
import { parseArgs } from "node:util";

const ALL = ["single", "fleet"];
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    turns: { type: "string", default: "2000" },
    seed: { type: "string", default: String(randomInt(1e9)) },
    "lease-ms": { type: "string", default: "3000" },
  },
});

export const SOAKS = positionals.length > 0 ? positionals : ALL;
/** How many messages each soak sends. */
export const TURNS = Number(values.turns);
export const SEED = values.seed;
/** A busy machine needs a longer one. */
export const LEASE_MS = Number(values["lease-ms"]);

if (!SOAKS.every((name) => ALL.includes(name)) || ![TURNS, LEASE_MS].every((n) => Number.isInteger(n) && n > 0)) {
  console.error("Use: npm run soak -- [single] [fleet] [--turns COUNT] [--seed TEXT] [--lease-ms MS]");
  process.exit(2);
}

/** Whole numbers below a limit. Each name has its own sequence, so that timing does not change what it draws. */
export function randomFor(name: string): (limit: number) => number {
  let draws = 0;
  return (limit) => createHash("sha256").update(`${SEED} ${name} ${draws++}`).digest().readUInt32BE() % limit;
}
