import type { Change, Use } from "../diff/changes.js";
import { isAtLeast, SEVERITIES, type Severity } from "../diff/rules.js";
import { type DriftReport, defaultLevel, failing } from "./report.js";

/** Makes text from a schema or a project safe to show. */
export type Quote = (text: string) => string;

export interface Part {
  title: string;
  items: string[];
}

const PLACES_SHOWN = 3;
const ITEMS_SHOWN = 25;
const TOUCHED = "In methods in use, but not seen to be met (--fail-on widened fails on these)";
const VALUE = /^value (.*) (added|removed)$/s;

const count = (n: number, noun: string): string => `${n} ${noun}${n === 1 ? "" : "s"}`;

/** What a check against a project or a baseline comes to, in a sentence or two. */
export function verdictOf(report: DriftReport, failOn: Severity | "never"): string {
  const level = failOn === "never" ? defaultLevel(report) : failOn;
  const found = failing(report, level);
  const failedLive = report.live?.some(({ passed }) => !passed);
  const word = failOn === "never" ? "Report only" : found.length > 0 || failedLive ? "FAIL" : "PASS";
  const where = report.project ? "in what this project uses" : "beyond the baseline";
  const none = level === "breaking" ? "breaking change" : `change that is ${level} or worse`;
  const what = found.length > 0 ? tally(found) : `no ${report.baseline ? "new " : ""}${none}`;
  return `${word}: ${what} ${where}.${failedLive ? " A live check failed." : ""}`;
}

/** What breaks and where, and counts for the rest. */
export function shortParts(report: DriftReport, failOn: Severity | "never", quote: Quote): Part[] {
  const shown = failing(report, failOn === "never" ? defaultLevel(report) : failOn);
  const having = (standing: Change["standing"]): Change[] =>
    report.changes.filter((one) => one.standing === standing && !shown.includes(one));
  const touched = having("touched").filter(({ severity }) => isAtLeast(severity, "widened"));
  const lists = SEVERITIES.map((severity) => ({
    title: titleOf(severity),
    lines: linesFor(
      shown.filter((change) => change.severity === severity),
      quote,
    ),
  }));
  lists.push({ title: TOUCHED, lines: linesFor(touched, quote, 0) });
  let room = ITEMS_SHOWN;
  const parts = lists.map(({ title, lines }): Part => {
    const items = lines.slice(0, room);
    room -= items.length;
    if (lines.length > items.length) items.push(`and ${lines.length - items.length} more`);
    return { title, items };
  });

  const rest: [Change[], string][] = [
    [having("touched").filter((change) => !touched.includes(change)), "In use, and harmless"],
    [having("handled"), `Handled by the codex-harness packages, whose tests pass on Codex ${quote(report.to.version)}`],
    [having("accepted"), "Accepted in the baseline"],
    [having("unused"), "In methods that this project does not use"],
  ];
  const items = rest.flatMap(([changes, what]) => (changes.length > 0 ? `${what}: ${tally(changes)}` : []));
  return [...parts, { title: "Not listed (--all shows everything)", items }, stalePart(report, quote, ITEMS_SHOWN)];
}

export function stalePart({ baseline }: DriftReport, quote: Quote, most = Infinity): Part {
  const stale = baseline?.stale ?? [];
  const items = stale
    .slice(0, most)
    .map(({ path, kind, subject, message }) => `${quote(path)}: ${quote(message ?? [kind, subject].join(" ").trim())}`);
  if (stale.length > most) items.push(`and ${stale.length - most} more`);
  const title = baseline?.updated ? "Taken out of the baseline" : "Baseline entries that no longer apply";
  return { title, items };
}

export function projectLine({ project }: DriftReport, quote: Quote): string[] {
  if (!project) return [];
  const packages =
    project.packages.length > 0 ? `, and depends on ${project.packages.map((one) => quote(one)).join(", ")}` : "";
  return [`Project: ${quote(project.path)} names ${count(project.methods.length, "method")}${packages}`];
}

/** A package is named once, however many of its methods meet the change. */
export function placesOf(uses: Use[], quote: Quote, most = Infinity): string {
  const places = new Set(
    uses.map(({ method, file, line, through }) =>
      file
        ? `${quote(`${file}:${line}`)} (${through ? `through ${quote(through)}` : quote(method)})`
        : `${quote(method)} (from --methods)`,
    ),
  );
  return [...places].slice(0, most).join(", ") + (places.size > most ? ` and ${places.size - most} more` : "");
}

export const titleOf = (severity: Severity): string => severity.charAt(0).toUpperCase() + severity.slice(1);

/** The values of one enum share a line. */
function linesFor(changes: Change[], quote: Quote, places = PLACES_SHOWN): string[] {
  const groups = new Map<unknown, Change[]>();
  for (const change of changes) {
    const key = VALUE.test(change.message) ? `${change.kind} ${change.direction} ${change.path}` : change;
    groups.set(key, [...(groups.get(key) ?? []), change]);
  }
  return [...groups.values()].map((group) => {
    const { path, message } = group[0] as Change;
    const values = group.map((one) => VALUE.exec(one.message)?.[1]).join(", ");
    const what = group.length > 1 ? `values ${values} ${VALUE.exec(message)?.[2]}` : message;
    const uses = group.flatMap((one) => one.uses ?? []);
    return `${quote(path)}: ${quote(what)}${places > 0 ? `, at ${placesOf(uses, quote, places)}` : ""}`;
  });
}

function tally(changes: Change[]): string {
  const counts = SEVERITIES.map((severity) => [changes.filter((one) => one.severity === severity).length, severity]);
  const kinds = counts.filter(([n]) => n).map((pair) => pair.join(" "));
  return `${kinds.join(", ")} ${changes.length === 1 ? "change" : "changes"}`;
}
