/** A whole name, with the quotes around it. A path such as ./thread/start.js or /api/thread/list is none. */
const NAME = /(["'`]?)(?<![\w/.-])([a-z]\w*(?:\/\w+)*)(?![\w/-]|\.\w)(\\*["'`])?/g;
const COMMENT = /^\s*(\*|--\s)|(^|\s)(\/\/|\/\*|#|<!--)/;
/** Such as "error", which any program may hold. */
const PLAIN_WORD = /^[a-z]+$/;
/** An import or a dependency, also under an alias, for Deno, or through the install from git. */
const PACKAGE = /["'](?:npm:)?@?codex-harness\/(\w+)/g;

export interface Mention {
  name: string;
  line: number;
}

/** Where a file in any language first names each of the methods. */
export function methodsIn(text: string, known: ReadonlySet<string>): Mention[] {
  const found = new Map<string, { line: number; isCertain: boolean }>();
  for (const [at, line] of linesOf(text).entries()) {
    let commentAt: number | undefined;
    for (const { 1: before, 2: name = "", 3: after, index } of line.matchAll(NAME)) {
      if (!known.has(name) || found.get(name)?.isCertain) continue;
      commentAt ??= COMMENT.exec(line)?.index ?? Infinity;
      // A shell script or YAML needs no quotes, but neither does a comment. In one, backticks are markup.
      const isQuoted = before && after && (before !== "`" || index < commentAt);
      if (!isQuoted && (!name.includes("/") || index > commentAt)) continue;
      const isCertain =
        !PLAIN_WORD.test(name) || /method|notif|request/i.test(line.slice(Math.max(0, index - 200), index));
      if (isCertain || !found.has(name)) found.set(name, { line: at + 1, isCertain });
    }
  }
  // A plain word counts in a file that talks to Codex.
  const talksToCodex = [...found.values()].some(({ isCertain }) => isCertain);
  return talksToCodex ? [...found].map(([name, { line }]) => ({ name, line })) : [];
}

/** The codex-harness packages that a file imports or depends on, without their scope. */
export function packagesIn(text: string, isManifest: boolean): Mention[] {
  if (!text.includes("codex-harness")) return [];
  return linesOf(text).flatMap((line, at) => {
    const names = [...line.matchAll(PACKAGE)].map(([, name = ""]) => name);
    // The install from git holds them all. The imports say which of them are used, and it is at least this one.
    if (isManifest && /"codex-harness"\s*:/.test(line)) names.push("runtime");
    return names.map((name) => ({ name, line: at + 1 }));
  });
}

const linesOf = (text: string): string[] => text.split(/\r\n?|\n/);
