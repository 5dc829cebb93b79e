import { abortError, checkOptions } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { diffProtocols } from "./diff/changes.js";
import { runLive } from "./live/run.js";
import type { DriftReport } from "./report/report.js";
import { installCodex } from "./source/install.js";
import { loadBinary, loadPath, loadPin, type Protocol } from "./source/load.js";
import { pathNotes } from "./source/path-note.js";
import type { Limits } from "./source/program.js";
import { USED_METHODS } from "./used-methods.js";

export interface DriftOptions extends Limits {
  /** The binary to check. Default: the one that `connect` would start. */
  codexPath?: string;
  /** Checks this version instead, installed from npm into a cache: an exact version, "latest" or "alpha". */
  codexVersion?: string;
  /** The old side: a binary or a saved bundle. Default: the pin that this package ships. */
  from?: string;
  /** The new side, in place of `codexPath`: a binary or a saved bundle. */
  to?: string;
  /** The methods whose changes are marked and come first. Default: those that the codex-harness packages use. */
  methods?: readonly string[];
  /** Also drives the binary, against a scripted model in a throwaway home. */
  live?: boolean;
}

const TARGETS = ["codexPath", "codexVersion", "to"] as const;

/** Compares two protocol schemas. It throws when it cannot, so a report always means that it did. */
export async function checkDrift(options: DriftOptions = {}): Promise<DriftReport> {
  refuseConflicts(options);
  const { signal, timeoutMs, methods, live } = options;
  const limits = { signal, timeoutMs };
  const from = await (options.from === undefined ? loadPin() : loadPath(options.from, limits));
  const to = await loadTarget(options, limits);
  if (live && to.side.kind !== "binary") {
    throw new CodexError("invalid_option", `A live check needs a binary, but ${to.side.source} is a saved bundle.`);
  }
  const known = new Set([...from.methods, ...to.methods].map((method) => method.name));
  const unknown = methods?.filter((name) => !known.has(name)) ?? [];
  if (unknown.length > 0) {
    throw new CodexError("invalid_option", `Neither schema has a method ${unknown.join(", ")}. Check the spelling.`);
  }

  const { changes, guessed } = diffProtocols(from, to, new Set(methods ?? USED_METHODS));
  const counts = { breaking: 0, widened: 0, additive: 0, cosmetic: 0 };
  for (const { severity } of changes) counts[severity]++;
  const notes = TARGETS.some((name) => options[name] !== undefined) ? [] : await pathNotes(to.side, limits);
  if (guessed.length > 0) {
    const how = "The response types that no method claims were compared in its place, so a change may be missed.";
    notes.push(`No response type is known for ${guessed.join(", ")}. ${how}`);
  }
  const checks = live ? { live: await runLive(to.side.source, limits) } : {};
  if (signal?.aborted) throw abortError("The drift check", signal);
  return { from: from.side, to: to.side, counts, notes, ...checks, changes };
}

function refuseConflicts(options: DriftOptions): void {
  checkOptions(options, { timeoutMs: "limit" });
  const given = TARGETS.filter((name) => options[name] !== undefined);
  if (given.length > 1) {
    throw new CodexError("invalid_option", `${given.join(" and ")} each name the Codex to check. Give only one.`);
  }
  // An unset shell variable must not quietly turn into a check of some other binary.
  const empty = [...TARGETS, "from" as const].find((name) => options[name] === "");
  if (empty) throw new CodexError("invalid_option", `${empty} is empty. Give it a value, or leave it out.`);
}

async function loadTarget({ to, codexPath, codexVersion }: DriftOptions, limits: Limits): Promise<Protocol> {
  if (to !== undefined) return loadPath(to, limits);
  return loadBinary(codexVersion === undefined ? codexPath : await installCodex(codexVersion, limits), limits);
}
