import { countOf, leftOut, placeOf, type Report } from "./report.js";

/** Runners take `::` for a command at the start of a line, and the older `##[` anywhere. */
export const harmless = (text: string): string => text.replaceAll("##[", "## [").replaceAll("##vso[", "## vso[");

export function textReport(report: Report): string {
  const quoted = (body: string): string => body.trim().replace(/\r\n?/g, "\n").replace(/^/gm, "  | ");
  const blocks = report.findings.map((finding) => {
    const place = placeOf(finding);
    const end = place && place.endLine > place.startLine ? `-${place.endLine}` : "";
    const heading = `${finding.priority} ${place ? `${place.file}:${place.startLine}${end}` : "(no place)"} ${finding.title}`;
    return `${heading.replace(/\s+/g, " ")}\n${quoted(finding.body)}\n\n`;
  });
  return harmless(`${blocks.join("")}${[countOf(report), quoted(report.summary), ...leftOut(report)].join("\n")}\n`);
}
