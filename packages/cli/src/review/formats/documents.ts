import { PRIORITIES } from "../prompt.js";
import { leftOut, type Report, withPlace } from "./report.js";

const TOOL = "codex-harness";
const SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json";
const KINDS = {
  P0: { meaning: "Must not ship", sarif: "error", gitlab: "blocker", rdjson: "ERROR" },
  P1: { meaning: "A real bug", sarif: "error", gitlab: "critical", rdjson: "ERROR" },
  P2: { meaning: "Should be fixed", sarif: "warning", gitlab: "major", rdjson: "WARNING" },
  P3: { meaning: "A minor defect", sarif: "note", gitlab: "minor", rdjson: "INFO" },
};

/** SARIF takes brackets for links, and braces for placeholders. */
const sarifText = (text: string) => ({ text: text.replace(/[\\[\]]/g, "\\$&").replace(/[{}]/g, "$&$&") });

export function sarif(report: Report): object {
  const rules = PRIORITIES.map((id) => {
    const text = `${KINDS[id].meaning}, as a model judged it. Check the finding against the code.`;
    return { id, shortDescription: { text: KINDS[id].meaning }, fullDescription: { text }, help: { text } };
  });
  const results = report.findings.map((finding) => {
    const { priority, title, body, file, startLine, endLine, endColumn = 1, fingerprint } = withPlace(finding, report);
    const region = { startLine, startColumn: 1, endLine, endColumn };
    const uri = file.split("/").map(encodeURIComponent).join("/");
    return {
      ruleId: priority,
      level: KINDS[priority].sarif,
      message: sarifText(`${title}\n\n${body}`),
      locations: [{ physicalLocation: { artifactLocation: { uri }, region } }],
      // GitHub follows an alert by the first alone.
      partialFingerprints: { primaryLocationLineHash: `${fingerprint.slice(0, 16)}:1`, "codexHarness/v1": fingerprint },
    };
  });
  const toolExecutionNotifications = leftOut(report).map((text) => ({ level: "note", message: sarifText(text) }));
  const invocations = [{ executionSuccessful: true, toolExecutionNotifications }];
  const run = { tool: { driver: { name: TOOL, rules } }, columnKind: "utf16CodeUnits", invocations, results };
  return { $schema: SARIF_SCHEMA, version: "2.1.0", runs: [run] };
}

export function gitlab(report: Report): object[] {
  const issues = report.findings.map((finding) => {
    const { priority, title, body, file, startLine, endLine, fingerprint } = withPlace(finding, report);
    const location = { path: file, lines: { begin: startLine, end: endLine } };
    return {
      description: `${title}\n\n${body}`,
      check_name: priority,
      fingerprint,
      severity: KINDS[priority].gitlab,
      location,
    };
  });
  const description = leftOut(report).join("\n");
  const location = { path: report.firstFile, lines: { begin: 1 } };
  const note = { description, check_name: "left-out", fingerprint: `${TOOL}-left-out`, severity: "info", location };
  return description ? [...issues, note] : issues;
}

export function rdjson(report: Report): object {
  const diagnostics = report.findings.map((finding) => {
    const { priority, title, body, file, startLine, endLine } = withPlace(finding, report);
    const location = { path: file, range: { start: { line: startLine }, end: { line: endLine } } };
    return { message: `${title}\n\n${body}`, location, severity: KINDS[priority].rdjson, code: { value: priority } };
  });
  const message = leftOut(report).join("\n");
  const note = { message, location: { path: report.firstFile }, severity: "INFO" };
  return { source: { name: TOOL }, diagnostics: message ? [...diagnostics, note] : diagnostics };
}
