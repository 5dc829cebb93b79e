import { printable } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Change } from "../diff/changes.js";
import { SEVERITIES } from "../diff/rules.js";
import type { Side } from "../source/load.js";
import type { DriftReport } from "./report.js";

interface Section {
  title: string;
  harmful: boolean;
  changes: Change[];
}

const METHODS_SHOWN = 3;
const LEGEND = "* reaches a method in use. The JSON report lists every method.";

/** The report for a terminal or for a pull request. Text from the schema cannot drive either. */
export function formatReport(report: DriftReport, format: "text" | "markdown" = "text"): string {
  if (format !== "text" && format !== "markdown") {
    throw new CodexError("invalid_option", `The format is ${String(format)}. Use text or markdown.`);
  }
  const blocks = format === "text" ? textBlocks(report) : markdownBlocks(report);
  return `${blocks.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n")}\n`;
}

function textBlocks(report: DriftReport): string[][] {
  const entry = (change: Change, harmful: boolean): string[] => {
    const head = `${change.marked.length > 0 ? "*" : " "} ${change.path}: ${change.message} (${change.direction})`;
    if (isWholeMethod(change)) return [head];
    return harmful ? [head, `    ${change.jsonPath} in ${methodsOf(change)}`] : [`${head} in ${methodsOf(change, 1)}`];
  };
  const live = report.live?.map(({ name, problem }) => (problem ? `  FAILED ${name}: ${problem}` : `  ok     ${name}`));
  return [
    [`From: ${describeSide(report.from, String)}`, `To:   ${describeSide(report.to, String)}`, summaryOf(report)],
    report.notes.map((note) => `Note: ${note}`),
    live ? ["Live checks", ...live] : [],
    ...sectionsOf(report).map(({ title, harmful, changes }) => [
      title,
      ...changes.flatMap((one) => entry(one, harmful)),
    ]),
    report.changes.length > 0 ? [LEGEND] : [],
  ].map((lines) => lines.map(oneLine));
}

function markdownBlocks(report: DriftReport): string[][] {
  const entry = (change: Change, harmful: boolean): string => {
    const head = `- ${change.marked.length > 0 ? "\\* " : ""}${code(change.path)}: ${code(change.message)} (${change.direction})`;
    if (isWholeMethod(change)) return head;
    return `${head}${harmful ? ` at ${code(change.jsonPath)}` : ""} in ${methodsOf(change, harmful ? METHODS_SHOWN : 1, code)}`;
  };
  const live = report.live?.map(({ name, problem }) =>
    problem ? `- **Failed:** ${name}: ${code(problem)}` : `- Passed: ${name}`,
  );
  return [
    ["### Codex protocol drift"],
    [`- From: ${describeSide(report.from, code)}`, `- To: ${describeSide(report.to, code)}`],
    [summaryOf(report)],
    ...report.notes.map((note) => [`Note: ${code(note)}`]),
    live ? ["#### Live checks", "", ...live] : [],
    ...sectionsOf(report).map(({ title, harmful, changes }) => {
      const list = changes.map((change) => entry(change, harmful));
      return harmful
        ? [`#### ${title}`, "", ...list]
        : [`<details><summary>${title}</summary>`, "", ...list, "", "</details>"];
    }),
    report.changes.length > 0 ? [`\\${LEGEND}`] : [],
  ];
}

function sectionsOf({ changes }: DriftReport): Section[] {
  const sections = new Map<string, Section>();
  for (const change of changes) {
    const { severity, marked } = change;
    const harmful = severity === "breaking" || severity === "widened";
    const where = !harmful ? "" : marked.length > 0 ? ", in methods in use" : ", elsewhere";
    const title = severity.charAt(0).toUpperCase() + severity.slice(1) + where;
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

function describeSide({ kind, version, source }: Side, quote: (text: string) => string): string {
  return `Codex ${quote(version)}, ${kind === "pin" ? "the pinned schema" : `the ${kind} ${quote(source)}`}`;
}

function methodsOf({ methods }: Change, most = METHODS_SHOWN, quote: (text: string) => string = String): string {
  const shown = methods.slice(0, most).map((name) => quote(name));
  return (shown.join(", ") || "every reply") + (methods.length > most ? ` and ${methods.length - most} more` : "");
}

const isWholeMethod = ({ path, methods }: Change): boolean => path === methods[0];
const oneLine = (text: string): string => printable(text).replace(/[\n\t\u2028\u2029]/g, " ");

/** In a code span nothing is markup, a link or a mention. Its fence is longer than any run of backticks within. */
function code(text: string): string {
  const line = oneLine(text);
  const longest = (line.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const [fence, pad] = ["`".repeat(longest + 1), longest > 0 || !line ? " " : ""];
  return fence + pad + line + pad + fence;
}
