import type { CheckedFinding, Place } from "../findings.js";

export interface Report {
  summary: string;
  findings: CheckedFinding[];
  excluded: string[];
  /** True binaries. */
  notShown: string[];
  /** Files behind a filter of git's. */
  filtered: string[];
  /** Stands in where a format demands a place. */
  firstFile: string;
}

export const countOf = ({ findings }: Report): string =>
  `${findings.length || "No"} finding${findings.length === 1 ? "" : "s"}.`;

export const leftOut = ({ excluded, notShown, filtered }: Report): string[] => [
  ...notShown.map((file) => `Not shown to the reviewer, being binary: ${JSON.stringify(file)}`),
  ...filtered.map((file) => `Shown only as far as it is staged, being behind a git filter: ${JSON.stringify(file)}`),
  ...excluded.map((file) => `Excluded from the review: ${JSON.stringify(file)}`),
];

export function placeOf({ file, startLine = 1, endLine = 1 }: CheckedFinding): Place | undefined {
  return file === undefined ? undefined : { file, startLine, endLine };
}

export function withPlace(finding: CheckedFinding, { firstFile }: Report): CheckedFinding & Place {
  const note = "\n\nThe reviewer gave no valid place for this, so it stands on the first changed file.";
  return {
    ...finding,
    ...(placeOf(finding) ?? { file: firstFile, startLine: 1, endLine: 1, body: finding.body + note }),
  };
}
