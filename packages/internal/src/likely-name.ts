import leven from "leven";

/** What other libraries, and Codex's own requests, call our options. */
const OTHER_NAMES: Record<string, string> = {
  abortSignal: "signal",
  additionalDirectories: "sandbox.writableRoots",
  codexPathOverride: "codexPath",
  denyPaths: "sandbox.denyRead",
  denyRead: "sandbox.denyRead",
  developerInstructions: "instructions",
  execute: "run",
  inputSchema: "input",
  modelReasoningEffort: "effort",
  networkAccess: "sandbox.network",
  networkAccessEnabled: "sandbox.network",
  onApproval: "approve",
  parameters: "input",
  readableRoots: "sandbox.readableRoots",
  reasoningEffort: "effort",
  sandboxMode: "sandbox",
  systemPrompt: "instructions",
  workingDirectory: "cwd",
  writableRoots: "sandbox.writableRoots",
};

/** The one of `known` that is nearest to `name`, if they differ in at most this share of their letters. */
export function nearName(name: string, known: string[], share: number): string | undefined {
  const differences = known.map(
    (other) => leven(name.toLowerCase(), other.toLowerCase()) / Math.max(name.length, other.length),
  );
  const least = Math.min(...differences);
  return least <= share ? known[differences.indexOf(least)] : undefined;
}

/** The option that somebody who wrote `name` probably meant. */
export function likelyName(name: string, known: string[]): string | undefined {
  const ours = Object.hasOwn(OTHER_NAMES, name) ? OTHER_NAMES[name] : undefined;
  const [outer = "", inner = ""] = ours?.split(".") ?? [];
  if (known.includes(outer)) return ours;
  return known.includes(inner) ? inner : nearName(name, known, 0.4);
}
