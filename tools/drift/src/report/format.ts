import { printable } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Change } from "../diff/changes.js";
import { isAtLeast, SEVERITIES, type Severity } from "../diff/rules.js";
import type { Side } from "../source/load.js";
import { type DriftReport, defaultLevel } from "./report.js";
import { type Part, placesOf, projectLine, type Quote, shortParts, stalePart, titleOf, verdictOf } from "./verdict.js";

export interface FormatOptions {
  /** Lists every change, also for a project. */
  all?: boolean;
  /** The level that the verdict on a project or a baseline goes by. Default: as for `failsOn`. */
  failOn?: Severity | "never";
}

interface Section {
  title: string;
  harmful: boolean;
  changes: Change[];
}

/** What sets one format apart. Each gives a block of lines. */
interface Style {
  quote: Quote;
  head(report: DriftReport, verdict: string[]): string[][];
  part(part: Part): string[];
  section(section: Section): string[];
  legend: string;
}

const METHODS_SHOWN = 3;
const NOTES_SHOWN = 5;
const LEGEND = "* reaches a method in use. The JSON report lists every method.";
const STANDINGS = {
  touched: "not seen to be met",
  accepted: "accepted in the baseline",
  handled: "handled by the codex-harness packages",
};

const TEXT: Style = {
  quote: String,
  legend: LEGEND,
  head(report, verdict) {
    const live = report.live?.map(({ name, problem }) =>
      problem ? `  FAILED ${name}: ${problem}` : `  ok     ${name}`,
    );
    const sides = [`From: ${describeSide(report.from, String)}`, `To:   ${describeSide(report.to, String)}`];
    return [
      verdict,
      [...sides, ...projectLine(report, String), summaryOf(report)],
      report.notes.map((note) => `Note: ${note}`),
      live ? ["Live checks", ...live] : [],
    ];
  },
  part: ({ title, items }) => [title, ...items.map((item) => `  ${item}`)],
  section({ title, harmful, changes }) {
    const entry = (change: Change): string[] => {
      const head = `${change.marked.length > 0 ? "*" : " "} ${change.path}: ${change.message} (${change.direction})`;
      const places = placesLine(change, String).map((line) => `    ${line}`);
      if (isWholeMethod(change)) return [head, ...places];
      if (harmful) return [head, `    ${change.jsonPath} in ${methodsOf(change)}`, ...places];
      return [`${head} in ${methodsOf(change, 1)}`, ...places];
    };
    return [title, ...changes.flatMap(entry)];
  },
};

const MARKDOWN: Style = {
  quote: code,
  legend: `\\${LEGEND}`,
  head(report, verdict) {
    const live = report.live?.map(({ name, problem }) =>
      problem ? `- **Failed:** ${name}: ${code(problem)}` : `- Passed: ${name}`,
    );
    const sides = [`From: ${describeSide(report.from, code)}`, `To: ${describeSide(report.to, code)}`];
    return [
      ["### Codex protocol drift"],
      verdict.map((line) => `**${line}**`),
      [...sides, ...projectLine(report, code)].map((line) => `- ${line}`),
      [summaryOf(report)],
      ...report.notes.map((note) => [`Note: ${code(note)}`]),
      live ? ["#### Live checks", "", ...live] : [],
    ];
  },
  part: ({ title, items }) => [`#### ${title}`, "", ...items.map((item) => `- ${item}`)],
  section({ title, harmful, changes }) {
    const list = changes.flatMap((change) => {
      const head = `- ${change.marked.length > 0 ? "\\* " : ""}${code(change.path)}: ${code(change.message)} (${change.direction})`;
      const where = `${harmful ? ` at ${code(change.jsonPath)}` : ""} in ${methodsOf(change, harmful ? METHODS_SHOWN : 1, code)}`;
      return [isWholeMethod(change) ? head : head + where, ...placesLine(change, code).map((line) => `  - ${line}`)];
    });
    return harmful
      ? [`#### ${title}`, "", ...list]
      : [`<details><summary>${title}</summary>`, "", ...list, "", "</details>"];
  },
};

/** The report for a terminal or for a pull request. Text from the schema or the project cannot drive either. */
export function formatReport(
  report: DriftReport,
  format: "text" | "markdown" = "text",
  options: FormatOptions = {},
): string {
  if (format !== "text" && format !== "markdown") {
    throw new CodexError("invalid_option", `The format is ${String(format)}. Use text or markdown.`);
  }
  const { all, failOn = defaultLevel(report) } = options;
  const style = format === "text" ? TEXT : MARKDOWN;
  const verdict = report.project || report.baseline ? [verdictOf(report, failOn)] : [];
  const blocksOf = (parts: Part[]): string[][] => parts.filter(({ items }) => items.length > 0).map(style.part);
  const blocks =
    report.project && !all
      ? [
          ...style.head({ ...report, notes: fewOf(report.notes) }, verdict),
          ...blocksOf(shortParts(report, failOn, style.quote)),
        ]
      : [
          ...style.head(report, verdict),
          ...blocksOf([stalePart(report, style.quote)]),
          ...sectionsOf(report).map(style.section),
          report.changes.length > 0 ? [style.legend] : [],
        ];
  return `${blocks.flatMap((lines) => (lines.length > 0 ? lines.map(oneLine).join("\n") : [])).join("\n\n")}\n`;
}

const fewOf = (notes: string[]): string[] =>
  notes.length > NOTES_SHOWN + 1
    ? [...notes.slice(0, NOTES_SHOWN), `And ${notes.length - NOTES_SHOWN} more notes.`]
    : notes;

function placesLine({ uses = [], standing }: Change, quote: Quote): string[] {
  const words = [uses.length > 0 && `used at ${placesOf(uses, quote)}`, STANDINGS[standing as keyof typeof STANDINGS]];
  return words.some(Boolean) ? [words.filter(Boolean).join("; ")] : [];
}

function sectionsOf({ changes }: DriftReport): Section[] {
  const sections = new Map<string, Section>();
  for (const change of changes) {
    const { severity, marked } = change;
    const harmful = isAtLeast(severity, "widened");
    const where = !harmful ? "" : marked.length > 0 ? ", in methods in use" : ", elsewhere";
    const title = titleOf(severity) + where;
    const section = sections.get(title) ?? { title, harmful, changes: [] };
    sections.set(title, section);
    section.changes.push(change);
  }
  return [...sections.values()].map((section) => ({
    ...section,
    title: `${section.title} (${section.changes.length})`,
  }));
}

function summaryOf({ changes, counts, live = [] }: DriftReport): string {
  const tally = SEVERITIES.map((severity) => `${counts[severity]} ${severity}`).join(", ");
  const failed = live.filter((check) => !check.passed).length;
  const schema = changes.length > 0 ? `${tally}.` : "No drift in the schema.";
  return failed > 0 ? `${schema} ${failed} of ${live.length} live checks failed.` : schema;
}

function describeSide({ kind, version, source }: Side, quote: Quote): string {
  return `Codex ${quote(version)}, ${kind === "pin" ? "the pinned schema" : `the ${kind} ${quote(source)}`}`;
}

function methodsOf({ methods }: Change, most = METHODS_SHOWN, quote: Quote = String): string {
  const shown = methods.slice(0, most).map((name) => quote(name));
  return (shown.join(", ") || "every reply") + (methods.length > most ? ` and ${methods.length - most} more` : "");
}

const isWholeMethod = ({ path, methods, kind }: Change): boolean => path === methods[0] || kind.endsWith("-refused");
const oneLine = (text: string): string => printable(text).replace(/[\n\t\u2028\u2029]/g, " ");

/** In a code span nothing is markup, a link or a mention. Its fence is longer than any run of backticks within. */
function code(text: string): string {
  const line = oneLine(text);
  const longest = (line.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const [fence, pad] = ["`".repeat(longest + 1), longest > 0 || !line ? " " : ""];
  return fence + pad + line + pad + fence;
}
