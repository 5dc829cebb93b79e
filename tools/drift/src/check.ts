import { abortError, checkOptions, existingFolder, type Shape } from "@codex-harness/internal";
import { CodexError, PINNED_VERSION } from "@codex-harness/protocol";
import { baselineOf, readBaseline, writeBaseline } from "./baseline/file.js";
import { type Change, diffProtocols, type Use } from "./diff/changes.js";
import type { Severity } from "./diff/rules.js";
import { judge } from "./gate.js";
import { refusalsOf } from "./launch/refusals.js";
import { runLive } from "./live/run.js";
import { findMeetings } from "./project/meetings.js";
import { meetingsOfPackages } from "./project/packages.js";
import { type Scan, scanProject } from "./project/scan.js";
import { type DriftReport, defaultLevel, requireLevel } from "./report/report.js";
import { installCodex } from "./source/install.js";
import { loadBinary, loadPath, loadPin, type Protocol } from "./source/load.js";
import { pathNotes } from "./source/path-note.js";
import type { Limits } from "./source/program.js";
import { TESTED, USED_METHODS } from "./used-methods.js";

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
  /** A folder. Only the changes that it can meet count, and `methods` adds to the methods that it names. */
  project?: string;
  /** Given each path from `project`, it says whether to leave that file out. */
  exclude?: (file: string) => boolean;
  /** A file of changes that do not count, since they are accepted. */
  baseline?: string;
  /** Writes `baseline`, so that it accepts each change that fails at this level. `true` is the default of `failsOn`. */
  updateBaseline?: boolean | Severity;
}

const DRIFT_OPTIONS: Shape<DriftOptions> = {
  codexPath: "string",
  codexVersion: "string",
  from: "string",
  to: "string",
  methods: "array",
  live: "boolean",
  project: "string",
  exclude: "function",
  baseline: "string",
  updateBaseline: "other",
  timeoutMs: "limit",
  signal: "signal",
};

const TARGETS = ["codexPath", "codexVersion", "to"] as const;

/** Compares two protocol schemas. It throws when it cannot, so a report always means that it did. */
export async function checkDrift(options: DriftOptions = {}): Promise<DriftReport> {
  refuseConflicts(options);
  const { signal, timeoutMs, methods, live, project, exclude, baseline, updateBaseline } = options;
  const limits = { signal, timeoutMs };
  const saved =
    baseline === undefined ? baselineOf() : await readBaseline(baseline, { mayBeMissing: Boolean(updateBaseline) });
  if (project !== undefined) existingFolder("The project", project);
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

  const scan = project === undefined ? undefined : await scanProject(project, { known, exclude, signal });
  const uses = scan && [...(methods ?? []).map((method): Use => ({ method })), ...scan.uses];
  const inUse = new Set(uses?.map(({ method }) => method) ?? methods ?? USED_METHODS);

  const { changes: differences, guessed } = diffProtocols(from, to, inUse);
  const launches = scan?.launches ?? [];
  const refusals = to.side.kind === "binary" ? await refusalsOf(launches, to.side.source, limits) : [];
  const changes = [...refusals, ...differences];
  const counts = { breaking: 0, widened: 0, additive: 0, cosmetic: 0 };
  for (const { severity } of changes) counts[severity]++;
  const notes = TARGETS.some((name) => options[name] !== undefined) ? [] : await pathNotes(to.side, limits);
  const unsure = guessed.filter((method) => !scan || inUse.has(method));
  if (unsure.length > 0) {
    const how = "The response types that no method claims were compared in its place, so a change may be missed.";
    notes.push(`No response type is known for ${unsure.join(", ")}. ${how}`);
  }
  if (uses?.length === 0) notes.push("The project names no method. Name those it uses with --methods.");
  if (launches.length > 0 && to.side.kind !== "binary")
    notes.push("How the project starts Codex was not checked, since that needs a binary.");
  const outdated = changes.filter(({ kind, path }) => kind === "method-removed" && scan?.generatedMethods.has(path));
  if (outdated.length > 0)
    notes.push(`Generated files still offer the removed ${outdated.map(({ path }) => path).join(", ")}.`);
  const checks = live ? { live: await runLive(to.side.source, limits) } : {};
  if (signal?.aborted) throw abortError("The drift check", signal);
  const report = {
    from: from.side,
    to: to.side,
    counts,
    notes: [...notes, ...(scan?.notes ?? [])],
    ...checks,
    changes,
  };
  if (!scan && baseline === undefined) return report;

  const untested = whyUntested(to.side.version, scan);
  const isTested = untested === undefined;
  const acceptFrom = updateBaseline === true ? defaultLevel(options) : updateBaseline || undefined;
  const met =
    scan &&
    uses &&
    (await meetingsOf(differences, { ...scan, uses, definitions: new Set(Object.keys(from.definitions)) }, isTested));
  for (const change of refusals) met?.set(change, change.uses ?? []);
  const gate = { project: met && { uses, meetings: met }, isTested, baseline: saved, acceptFrom };
  const { changes: judged, applied, stale } = judge(changes, gate);
  if (
    judged.some(
      ({ standing, uses }) => (standing === "counts" || standing === "touched") && uses?.some(({ through }) => through),
    )
  )
    report.notes.push(`${untested}, so the changes that they meet count.`);
  if (baseline !== undefined && acceptFrom) await writeBaseline(baseline, { ...saved.content, accepted: applied });
  return {
    ...report,
    ...(scan && uses && { project: describeProject(scan.root, uses) }),
    ...(baseline !== undefined && { baseline: { path: baseline, updated: Boolean(acceptFrom), stale } }),
    changes: judged,
  };
}

/** Where the project meets each breaking change: in its own files, and through packages that are not known to handle it. */
async function meetingsOf(
  changes: Change[],
  project: Scan & { definitions: ReadonlySet<string> },
  isTested: boolean,
): Promise<Map<Change, Use[]>> {
  const meetings = await findMeetings(changes, project);
  for (const [change, uses] of isTested ? [] : await meetingsOfPackages(changes, project))
    meetings.get(change)?.push(...uses);
  return meetings;
}

/** Nothing, if the project's codex-harness packages are known to pass their tests on this Codex. */
function whyUntested(version: string, scan: Scan | undefined): string | undefined {
  if (scan?.otherRelease) return `The project has ${scan.otherRelease}, which is another release than this command`;
  const tested = [PINNED_VERSION, ...TESTED.map((one) => one.version)];
  if (tested.includes(version)) return undefined;
  return `The codex-harness packages are not tested on Codex ${version}, only on ${tested.join(" and ")}`;
}

function describeProject(path: string, uses: Use[]): DriftReport["project"] {
  const distinct = (names: string[]): string[] => [...new Set(names)].sort();
  return {
    path,
    methods: distinct(uses.flatMap(({ method, through }) => (through ? [] : method))),
    packages: distinct(uses.flatMap(({ through }) => through ?? [])),
  };
}

function refuseConflicts(options: DriftOptions): void {
  checkOptions(options, DRIFT_OPTIONS, "checkDrift");
  const { updateBaseline, baseline } = options;
  if (typeof updateBaseline === "string") requireLevel(updateBaseline);
  if (updateBaseline && baseline === undefined)
    throw new CodexError("invalid_option", "Updating a baseline needs its file. Give --baseline FILE.");
  const given = TARGETS.filter((name) => options[name] !== undefined);
  if (given.length > 1) {
    throw new CodexError("invalid_option", `${given.join(" and ")} each name the Codex to check. Give only one.`);
  }
  // An unset shell variable must not quietly turn into a check of some other binary.
  const empty = ([...TARGETS, "from", "project", "baseline"] as const).find((name) => options[name] === "");
  if (empty) throw new CodexError("invalid_option", `${empty} is empty. Give it a value, or leave it out.`);
}

async function loadTarget({ to, codexPath, codexVersion }: DriftOptions, limits: Limits): Promise<Protocol> {
  if (to !== undefined) return loadPath(to, limits);
  return loadBinary(codexVersion === undefined ? codexPath : await installCodex(codexVersion, limits), limits);
}
