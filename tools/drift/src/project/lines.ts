const COMMENT = /^\s*(\*(\s|\/|$)|--\s)|(^|\s)(\/\/|\/\*|#(?!\[)|<!--)/;
const DOCSTRING = /^\s*(r|@\w*doc\s+)?"""/;
const TEST_FOLDER = /(^|\/)(_*(tests?|specs?|mocks?|fixtures?)_*|e2e|testdata|[\w.]*Tests)\//;
const TEST_FILE = /(^|[/._-])(tests?|spec|conftest)([._-][^/]*)?\.\w+$|[a-z]Tests?\.\w+$/;

export interface Line {
  text: string;
  /** The text up to a comment, as most languages write one. */
  code: string;
}

export function linesOf(text: string): Line[] {
  let within: "docstring" | "string" | undefined;
  return text.split(/\r\n?|\n/).map((line) => {
    const isProse = within ? within === "docstring" : DOCSTRING.test(line);
    if (line.split('"""').length % 2 === 0) within = within ? undefined : isProse ? "docstring" : "string";
    return { text: line, code: isProse ? "" : line.slice(0, COMMENT.exec(line)?.index) };
  });
}

export const isTest = (file: string): boolean => TEST_FOLDER.test(file) || TEST_FILE.test(file);
