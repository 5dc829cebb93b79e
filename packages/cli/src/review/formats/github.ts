import { printable } from "@codex-harness/internal";
import { countOf, leftOut, placeOf, type Report } from "./report.js";
import { harmless } from "./text.js";

const LEVELS = { P0: "error", P1: "error", P2: "warning", P3: "notice" };
/** GitHub shows this many annotations of each level for a step. */
const MAX_OF_A_LEVEL = 10;
/** GitHub drops a summary of over 1 MiB. */
const MAX_SUMMARY_CHARACTERS = 300_000;

const data = (text: string): string => text.replace(/[%\r\n]/g, encodeURIComponent);
const property = (text: string): string => text.replace(/[%\r\n:,]/g, encodeURIComponent);

export function annotations(report: Report): string {
  const lines = report.findings.map((finding) => {
    const { priority, title, body } = finding;
    const place = placeOf(finding);
    const where = place ? `file=${property(place.file)},line=${place.startLine},endLine=${place.endLine},` : "";
    return `::${LEVELS[priority]} ${where}title=${property(`${priority} ${title}`)}::${data(body)}`;
  });
  const notes = leftOut(report);
  const levels = [...report.findings.map(({ priority }) => LEVELS[priority]), ...(notes.length > 0 ? ["notice"] : [])];
  if (Object.values(LEVELS).some((level) => levels.filter((one) => one === level).length > MAX_OF_A_LEVEL)) {
    notes.unshift(`GitHub shows ${MAX_OF_A_LEVEL} annotations of each level. The job summary has the rest.`);
  }
  // First, so that it is among those shown.
  if (notes.length > 0) lines.unshift(`::notice title=Left out::${data(notes.join("\n"))}`);
  return harmless(`${[...lines, countOf(report)].join("\n")}\n`);
}

/** All text stands in indented code blocks, which nothing in it can end. */
export function jobSummary(report: Report): string {
  const block = (text: string): string => `${printable(text.trim().replace(/\r\n?/g, "\n")).replace(/^/gm, "    ")}\n`;
  const notes = leftOut(report).join("\n");
  const findings = report.findings.map((finding) => {
    const place = placeOf(finding);
    const where = place ? `${place.file}:${place.startLine}` : "(no place)";
    return `### ${finding.priority}\n\n${block(`${where} ${finding.title}\n\n${finding.body}`)}`;
  });
  const sections = [
    `## Codex review\n\n${countOf(report)}\n`,
    block(report.summary),
    ...findings,
    notes && `### Left out\n\n${block(notes)}`,
  ];
  const whole = sections.filter(Boolean).join("\n");
  return whole.length > MAX_SUMMARY_CHARACTERS
    ? `${whole.slice(0, MAX_SUMMARY_CHARACTERS)}\n\nThe log has the rest.\n`
    : whole;
}
