import { linesOf } from "./lines.js";

/** A whole name, with the quotes around it. A path such as ./thread/start.js or /api/thread/list is none. */
const NAME = /(["'`]?)(?<![\w/.]|(?<!:)-)([a-z]\w*(?:\/\w+)*)(?![\w/-]|\.\w)(\\*["'`])?/g;
/** Such as "error", which any program may hold. */
const PLAIN_WORD = /^[a-z]+$/;
/** What shows that the word after it is a method. */
const NAMES_METHOD = /(method|\bon_?notification|\brequest|send_?request)\W*$/i;
export const MAX_PLACES = 10;
/** An import or a dependency, also under an alias, for Deno, or through the install from git. */
const PACKAGE = /["'](?:npm:)?@?codex-harness\/(\w+)/g;

export interface Mention {
  name: string;
  line: number;
}

/** Where a file in any language names the methods: the first places of each, and a comment only if there is no other. */
export function methodsIn(text: string, known: ReadonlySet<string>): Mention[] {
  const found = new Map<string, { inCode: Set<number>; inComment?: number }>();
  let talksToCodex = false;
  // Some writers of JSON escape each slash.
  for (const [at, { text: line, code }] of linesOf(text.replaceAll("\\/", "/")).entries()) {
    const commentAt = code.length;
    for (const { 1: before, 2: name = "", 3: after, index } of line.matchAll(NAME)) {
      if (!known.has(name)) continue;
      // A shell script or YAML needs no quotes, but neither does a comment. In one, backticks are markup.
      const isQuoted = before && after && (before !== "`" || index < commentAt);
      if (!isQuoted && (!name.includes("/") || index >= commentAt)) continue;
      talksToCodex ||= !PLAIN_WORD.test(name) || NAMES_METHOD.test(line.slice(Math.max(0, index - 40), index));
      const places = found.get(name) ?? { inCode: new Set<number>() };
      found.set(name, places);
      if (index >= commentAt) places.inComment ??= at + 1;
      else if (places.inCode.size < MAX_PLACES) places.inCode.add(at + 1);
    }
  }
  // A plain word counts in a file that talks to Codex.
  if (!talksToCodex) return [];
  return [...found].flatMap(([name, { inCode, inComment = 0 }]) =>
    (inCode.size > 0 ? [...inCode] : [inComment]).map((line) => ({ name, line })),
  );
}

/** The codex-harness packages that a file imports or depends on, without their scope. */
export function packagesIn(text: string, isManifest: boolean): Mention[] {
  if (!text.includes("codex-harness")) return [];
  return linesOf(text).flatMap(({ text: line }, at) => {
    const names = [...line.matchAll(PACKAGE)].map(([, name = ""]) => name);
    // The install from git holds them all. The imports say which of them are used, and it is at least this one.
    if (isManifest && /"codex-harness"\s*:/.test(line)) names.push("runtime");
    return names.map((name) => ({ name, line: at + 1 }));
  });
}
