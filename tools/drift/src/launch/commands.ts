import type { Line } from "../project/lines.js";

/** The first words of Codex's commands, past and present. They tell a command from a list of names or a sentence. */
export const SUBCOMMANDS: ReadonlySet<string> = new Set(
  `app-server apply archive cloud completion debug delete doctor exec exec-server features fork login logout mcp
  mcp-server plugin proto remote-control resume review sandbox unarchive update`.split(/\s+/),
);

export interface Argument {
  /** Absent where it is put together at run time. */
  text: string | undefined;
  line: number;
}

/** In a shell's spelling: at the start of a line, a string or a pipeline, or after a word that runs what follows. */
const IN_SHELL =
  /(?:^\s*(?:- )?|["'(]|[;&|:]\s*|(?<!-\w{1,40})=\s*|\b(?:exec|npx|RUN|CMD|nohup|then|do)\s+(?:-\S+\s+)*|\b[A-Z_]+=\S*\s+)(?:[\w.~$/@{}-]{0,200}\/)?(?:codex(?:@[\w.]+)?|"?\$\{?CODEX(?:_BIN|_PATH)?\}?"?)(?= +[-a-z])/g;
/** As in "Try 'codex login'" and "Usage: codex exec". */
const IN_SENTENCE = /["'`][A-Z][a-z]+\b[^"'`]*( \\?["'(]|:)$/;
const SHELL_WORD = / +((?:[^\s"'`;&|<>()\\]|(?<=[ =])(?:"[^"]*"|'[^']*'))+)/gy;
const PROGRAM = /(^|[/\\])codex(\.exe|\.cmd|@[\w.]+)?$/;
const PROGRAM_VARIABLE = /^[\w.&$]*codex_?(bin|binary|path|exe|executable|command|cmd)?(\(\))?$/i;
/** A string, a bracket, a comma, or a run of anything else. */
const TOKEN = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|[()[\]{},;]|[^\s"'`()[\]{},;]+/g;
/** What wraps a string or a list, and adds no argument. */
const WRAPPING =
  /^([&*+]|\.\.\.|&?vec!|\.(to_string|to_owned|into|args?)|(Os)?String::from|(List|Arrays)\.\w+|listOf|new|string|String)$/;
/** Other programs have these subcommands too, so a list that starts with one counts only where none of them is named. */
const SHARED_SUBCOMMAND = /(?:\[|string\{|[aA]rgs?\(|\.\.\.[\w.]+,)\s*["'](exec|mcp-server)["'][^\n]*$/;
const OTHER_PROGRAM = /\b(docker|podman|kubectl|lxc|incus|npm|pnpm|yarn|bundle)\b/i;
const STARTS_PROGRAM = /spawn|exec|popen|command|process|\brun/i;
const NAMES_CODEX = /["'`/\\](app-server|codex(\.exe|\.cmd|@[\w.]+)?)["'`]|- app-server\s*$|codex\w*(\(\))?\s*,/i;
const ADDS = "(?:push|append|extend|extend_from_slice|add|addAll|args?)";
const REACH = 30;
const LONGEST_LINE = 2000;

/** The command lines with which a file starts Codex, each without the program's name. */
export function commandsIn(all: Line[]): Argument[][] {
  // Rust keeps its tests at the end of the source.
  const tests = all.findIndex(({ code }, at) => code === "#[cfg(test)]" && /^mod \w+ \{/.test(all[at + 1]?.code ?? ""));
  // A longer line is data or minified.
  const lines = all.slice(0, tests < 0 ? undefined : tests).map(({ code }) => (code.length > LONGEST_LINE ? "" : code));
  const isOnlyCodex = lines.some((code) => /codex/i.test(code)) && !lines.some((code) => OTHER_PROGRAM.test(code));
  return lines.flatMap((code, at) => {
    const shared = isOnlyCodex && SHARED_SUBCOMMAND.exec(`${lines[at - 1]}\n${code}`)?.[1];
    if (shared) return [inList(lines, at, shared)];
    if (!/codex|app-server/i.test(code)) return [];
    return [...inShell(lines, at), ...(NAMES_CODEX.test(code) ? [inList(lines, at, "app-server")] : [])].filter(
      (command) => command.length > 0,
    );
  });
}

const argument = (text: string, at: number): Argument => ({
  text: /^-[\w-]+=/.test(text) || !isComputed(text) ? text : undefined,
  line: at + 1,
});
export const isComputed = (text: string): boolean => /[$%{<\\\0]|\.\.\./.test(text);
const isSubcommand = ({ text }: Argument): boolean => SUBCOMMANDS.has(text ?? "");
export const isFlag = ({ text }: Argument): boolean => text?.startsWith("-") ?? false;

function inShell(lines: string[], at: number): Argument[][] {
  return [...(lines[at] ?? "").matchAll(IN_SHELL)].map(({ 0: start, index }) => {
    const words: Argument[] = [];
    for (let row = at, rest = lines[at]?.slice(index + start.length) ?? ""; ; rest = ` ${lines[++row] ?? ""}`) {
      const found = [...rest.matchAll(SHELL_WORD)];
      words.push(...found.map(([, word = ""]) => argument(word.replace(/["']/g, ""), row)));
      if (rest.slice(found.reduce((length, [word]) => length + word.length, 0)).trim() !== "\\") break;
    }
    const isAdvice = IN_SENTENCE.test(lines[at]?.slice(0, index + 1) ?? "");
    const isSentence = isAdvice || (words.length > 1 && !words.some(isFlag) && /^["']/.test(start));
    return isSentence || !words.slice(0, 1).some((word) => isFlag(word) || isSubcommand(word)) ? [] : words;
  });
}

/** The list or the call that names Codex or its server on this line, with what nearby lines add to it. */
function inList(lines: string[], at: number, subcommand: string): Argument[] {
  const [first, last] = statementAround(lines, at);
  const variable = /^\s*(?:[\w<>[\]]+\s+)*?([\w.]+?)(?:\s*(?::[^=]*)?[:+]?=|\.\w+\()/.exec(lines[first] ?? "")?.[1];
  const name = variable?.replaceAll(".", "\\.");
  const adds = new RegExp(`(?<![\\w.])${name}(?:\\.${ADDS}\\(|\\s*\\+=|\\s*=\\s*append\\(${name},)`, "i");
  const declares = new RegExp(`(?<![\\w.])${name}\\s*(:[^=]*)?:?=(?!=|\\s*append)`);

  let rows = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  for (let row = first - 1; name && !declares.test(lines[rows[0] ?? 0] ?? "") && row >= first - REACH; row--) {
    if (adds.test(lines[row] ?? "") || declares.test(lines[row] ?? "")) rows = [row, ...rows];
  }
  for (let row = last + 1; name && row <= (rows.at(-1) ?? 0) + REACH && !declares.test(lines[row] ?? ""); row++) {
    if (adds.test(lines[row] ?? "")) rows.push(row);
  }
  const items = rows.flatMap((row) => itemsOf((lines[row] ?? "").replace(name ? adds : /^$/, " "), row));
  const command = commandOf(items, subcommand);
  // With flags alone, "codex" may be a subcommand of the project's own program.
  return command.some(isSubcommand) || STARTS_PROGRAM.test(lines[first] ?? "") ? command : [];
}

/** The first and last line of a list, or of a chain of calls, that is spread over several. */
function statementAround(lines: string[], at: number): [number, number] {
  const goesOn = (row: number): boolean =>
    /^\s*(\.args?\(|- )/.test(lines[row + 1] ?? "") ||
    (/[[({,]\s*$/.test(lines[row] ?? "") && /^\s*(["'`[*.]|[\w.]+,?\s*$)(?!.*["']\s*:)/.test(lines[row + 1] ?? ""));
  let [first, last] = [at, at];
  while (first > Math.max(0, at - REACH) && goesOn(first - 1)) first--;
  while (last < at + REACH && goesOn(last)) last++;
  return [first, last];
}

interface Item extends Argument {
  isProgram: boolean;
}

function itemsOf(code: string, at: number): Item[] {
  // An item of a list in YAML needs no quotes.
  return (code.replace(/^\s*- ([^\s"']+)\s*$/, '"$1"').match(TOKEN) ?? []).flatMap((token): Item[] => {
    if (WRAPPING.test(token) || /^[()[\]{},;-]$/.test(token)) return [];
    const isString = /^["'`]/.test(token);
    const text = token.slice(1, -1);
    const isProgram = isString ? PROGRAM.test(text) : PROGRAM_VARIABLE.test(token);
    return [{ ...(isString ? argument(text, at) : { text: undefined, line: at + 1 }), isProgram }];
  });
}

function commandOf(items: Item[], subcommand: string): Argument[] {
  const server = items.findIndex(({ text }) => text === subcommand);
  const program = items.slice(0, server < 0 ? undefined : server).findLastIndex(({ isProgram }, index) => {
    const next = items.slice(index + 1, index + 3).find(({ text }) => text !== undefined);
    const isValue = items.slice(Math.max(0, index - 1), index).some(isFlag);
    return isProgram && next !== undefined && (isSubcommand(next) || (isFlag(next) && (!isValue || server >= 0)));
  });
  if (program >= 0) return items.slice(program + 1);
  // With the program named elsewhere, the subcommand marks the command. Before it stand flags and their values.
  let start = server;
  const fits = (index: number): boolean => items.slice(Math.max(0, index - 1), index + 1).some(isFlag);
  while (start > 0 && fits(start - 1)) start--;
  return server < 0 ? [] : items.slice(start);
}
