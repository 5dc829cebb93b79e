import type { Log } from "./log.js";

/** What other Codex libraries, and Codex's own requests, call our options. */
const OTHER_NAMES: Record<string, string> = {
  abortSignal: "signal",
  additionalDirectories: "sandbox.writableRoots",
  codexPathOverride: "codexPath",
  denyRead: "sandbox.denyRead",
  developerInstructions: "instructions",
  networkAccessEnabled: "sandbox.network",
  readableRoots: "sandbox.readableRoots",
  systemPrompt: "instructions",
  workingDirectory: "cwd",
  writableRoots: "sandbox.writableRoots",
};

/** Warns of each option that `where` ignores. Refusing it would break programs that pass one today. */
export function warnOfUnknown(where: string, options: object, shape: object, log: Log): void {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || Object.hasOwn(shape, name)) continue;
    const likely = likelyOption(name, Object.keys(shape));
    log.warnOnce(`${where} has no option ${name}, and ignores it.${likely ? ` Did you mean ${likely}?` : ""}`);
  }
}

/** For an object that may have members of its own: warns only of a function whose name is nearly one of `known`. */
export function warnOfMisspelt(where: string, object: object, known: string[], log: Log): void {
  for (const [name, value] of Object.entries(object)) {
    const likely = typeof value === "function" && !known.includes(name) && likelyOption(name, known);
    if (likely && !(likely in object)) log.warnOnce(`${where} has no function ${name}. Did you mean ${likely}?`);
  }
}

/** The options that are in `shape`, for passing on to a function that takes fewer. */
export function pickOptions<Options>(options: object, shape: Record<keyof Options, unknown>): Options {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(shape, name))) as Options;
}

function likelyOption(name: string, known: string[]): string | undefined {
  const other = Object.hasOwn(OTHER_NAMES, name) ? OTHER_NAMES[name] : undefined;
  if (other && known.includes(other.split(".")[0] as string)) return other;
  const pairsOf = (text: string): Set<string> =>
    new Set([...text.toLowerCase().matchAll(/(?=(..))/g)].map(([, pair]) => pair as string));
  const given = pairsOf(name);
  const scores = known.map((candidate) => {
    const pairs = [...pairsOf(candidate)];
    const shared = pairs.filter((pair) => given.has(pair)).length;
    // A name that ends in one of ours, such as reasoningEffort, means that one.
    const ending = name.toLowerCase().endsWith(candidate.toLowerCase()) ? 0.25 : 0;
    return (2 * shared) / (pairs.length + given.size) + ending;
  });
  const best = Math.max(...scores);
  return best >= 0.5 ? known[scores.indexOf(best)] : undefined;
}
