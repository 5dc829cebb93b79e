export interface Finding {
  title: string;
  body: string;
  /** From 0, the most urgent, to 3. Absent when the title names none. */
  priority: number | undefined;
  /** Absolute, as the reviewer gave it. */
  path: string;
  startLine: number;
  endLine: number;
}

export interface Review {
  /** What the reviewer says of the whole change. */
  summary: string;
  findings: Finding[];
}

const HEADING = /(?:^|\n\n?)(?:Review comment|Full review comments):\n\n(?=- )/g;
const FINDING = /^- (?:\[P(\d)\] *)?(.*?) — (?!.* — (?:\/|[A-Za-z]:[\\/]))(.+):(\d+)-(\d+)$((?:\n {2}.*)*)/gm;

/** Codex has the findings as data, but gives a client only this text that it makes of them. */
export function reviewIn(text: string): Review {
  const heading = [...text.matchAll(HEADING)].at(-1);
  const list = heading ? text.slice(heading.index) : "";
  const findings = [...list.matchAll(FINDING)].map(
    ([, priority, title = "", path = "", start, end, body = ""]): Finding => ({
      title,
      body: body.replaceAll("\n  ", "\n").trim(),
      priority: priority === undefined ? undefined : Number(priority),
      path,
      startLine: Number(start),
      endLine: Number(end),
    }),
  );
  return { summary: (findings.length > 0 ? text.slice(0, heading?.index) : text).trim(), findings };
}
