import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";

const ALL = ["single", "fleet"];
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { turns: { type: "string", default: "2000" }, seed: { type: "string", default: String(randomInt(1e9)) } },
});

export const SOAKS = positionals.length > 0 ? positionals : ALL;
export const TURNS = Number(values.turns);
export const SEED = values.seed;

if (!SOAKS.every((name) => ALL.includes(name)) || !Number.isInteger(TURNS) || TURNS < 1) {
  console.error("Use: npm run soak -- [single] [fleet] [--turns COUNT] [--seed TEXT]");
  process.exit(2);
}
