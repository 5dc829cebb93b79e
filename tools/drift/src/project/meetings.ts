import { type Change, reaches, type Use } from "../diff/changes.js";
import { type Clue, clueOf, spellings, wordsOf } from "./clue.js";
import { isTest, type Line, linesOf } from "./lines.js";
import { MAX_PLACES } from "./mentions.js";
import { DECLARATION, hasName, placesIn } from "./places.js";

/** A file that somebody wrote, and the methods that it names or reaches through an import. */
export interface ProjectFile {
  file: string;
  text: string;
  uses: Use[];
}

const SPEAKS_OF_CODEX = /codex|app[_-]?server/i;
/** The requests to which our packages add fields that a project gives them. */
const PASSED_ON = /^(initialize|account\/login\/start|thread\/(start|resume|fork)|turn\/(start|steer))$/;

interface Search {
  change: Change;
  clue: Clue | undefined;
  /** The project's uses of the methods that the change reaches. */
  reached: Use[];
  /** Rules a file out before it is split into lines. */
  sieve: RegExp;
  found: Use[];
  /** For a field that is newly required: whether the source names it, and what it travels in. */
  named: Set<string>;
}

/** For each breaking change, the places where the project can meet it. */
export async function findMeetings(
  changes: Change[],
  project: { files: AsyncIterable<ProjectFile> | ProjectFile[]; uses: Use[]; definitions: ReadonlySet<string> },
): Promise<Map<Change, Use[]>> {
  const searches = changes.filter(canBeMet).map((one) => searchFor(one, project.uses));
  for await (const source of project.files) {
    let lines: Line[] | undefined;
    for (const search of searches) {
      if (!search.sieve.test(source.text)) continue;
      lines ??= linesOf(source.text);
      searchFile(search, source, lines, project.definitions);
    }
  }
  return new Map(searches.map((search) => [search.change, sourceFirst(conclude(search))]));
}

/** A field that has become optional still comes as a rule, and no text shows whether its reader could do without. */
const canBeMet = ({ severity, kind }: Change): boolean => severity === "breaking" && kind !== "became-optional";

export const sourceFirst = (uses: Use[]): Use[] =>
  uses.toSorted((a, b) => Number(isTest(a.file ?? "")) - Number(isTest(b.file ?? "")));

function searchFor(change: Change, uses: Use[]): Search {
  // Every client reads the envelope of a reply.
  const clue = change.methods.length > 0 ? clueOf(change) : undefined;
  const reached = uses.filter((use) => reaches(change, use));
  const names = clue?.what === "missing" ? [clue.name, clue.holder, clue.tag] : [clue?.name ?? change.path];
  const sieve = new RegExp(names.map((name) => spellings(name ?? "")).join("|"), "i");
  return { change, clue, reached, sieve, found: [], named: new Set() };
}

function searchFile(search: Search, source: ProjectFile, lines: Line[], definitions: ReadonlySet<string>): void {
  const { change, clue, reached, found, named } = search;
  const { file } = source;
  if (!clue) {
    if (change.kind !== "method-removed") return;
    // To declare a method's types is not yet to use it.
    found.push(
      ...identifiers(change.path, source, lines).filter(
        ({ line = 0 }) => !DECLARATION.test(lines[line - 1]?.code ?? ""),
      ),
    );
    return;
  }
  const related = [
    ...source.uses.filter((use) => reaches(change, use)),
    ...change.methods.flatMap((method) => identifiers(method, source, lines)),
    // A method that was given by name may be used anywhere.
    ...reached.filter((use) => !use.file),
  ];
  if (clue.what === "missing") {
    const speaksForProject = !isTest(file) || reached.every((use) => isTest(use.file ?? ""));
    if (!speaksForProject || (related.length === 0 && !hasName(lines, clue.definition))) return;
    for (const name of [clue.name, clue.holder, clue.tag]) {
      const whole = new RegExp(`(?<![a-z\\d])${spellings(name ?? "")}(?![a-z\\d])`, "i");
      if (name && lines.some(({ code }) => whole.test(code))) named.add(name);
    }
    return;
  }
  const isByImport = (use: Use): boolean => use.file !== undefined && use.line === undefined;
  const isOutOfReach = (use: Use): boolean =>
    change.direction === "client-sent" &&
    change.jsonPath.startsWith("$.params") &&
    isByImport(use) &&
    !PASSED_ON.test(use.method);
  const places = placesIn({ lines, isRelated: !related.every(isOutOfReach), definitions }, change, clue);
  for (const line of places.slice(0, MAX_PLACES)) {
    const distance = (use: Use): number => Math.abs((use.line ?? 0) - line);
    const method = (related.toSorted((a, b) => distance(a) - distance(b))[0] ?? reached[0])?.method;
    if (method) found.push({ method, file, line });
  }
}

function conclude({ change, clue, reached, found, named }: Search): Use[] {
  const own = reached.filter(({ through }) => !through);
  if (!clue) return own.length > 0 ? own : found;
  // What only tests read comes from their own fakes.
  if (change.direction === "server-sent" && found.every(({ file = "" }) => isTest(file))) return [];
  if (clue.what !== "missing") return found;
  const sendsIt = [clue.holder, clue.tag].every((name) => name === undefined || named.has(name));
  return sendsIt && !named.has(clue.name) ? own : [];
}

/** Where a constant, a type or a binding stands for a method: THREAD_LIST, ThreadListParams, rpc.threadList(). */
function identifiers(method: string, { file, text }: ProjectFile, lines: Line[]): Use[] {
  const words = wordsOf(method);
  if (words.length < 2) return [];
  const name = words.join("_?");
  // Other libraries have a ThreadStart too, so a bare name counts only where Codex is spoken of.
  const bare = SPEAKS_OF_CODEX.test(file) || SPEAKS_OF_CODEX.test(text) ? `|(?<=\\w\\.|::)${name}` : "";
  const forms = `method_?${name}|${name}_?(method|params|request|response|notification)${bare}`;
  const patterns = [new RegExp(`(?<![\\w/])(${forms})\\b`, "i"), new RegExp(`\\b${name.toUpperCase()}\\b`)];
  return lines
    .flatMap(({ code }, at) => (patterns.some((pattern) => pattern.test(code)) ? { method, file, line: at + 1 } : []))
    .slice(0, MAX_PLACES);
}
