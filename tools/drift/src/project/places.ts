import type { Change } from "../diff/changes.js";
import { type Clue, spellings, wordsOf } from "./clue.js";
import type { Line } from "./lines.js";

export const DECLARATION = /\b(?:struct|class|interface|enum|record|type)\s+(?:class\s+)?([A-Z]\w*)/;
const ACCESS = /(\w\??\.|[)\]!]\??\.|->|[\w)\].]\[\s*[:"']|\b(get|path|dig|fetch|opt|pointer)\w*\([^()]*["']\/?)$/i;
const SETTER = /\b(set|put|insert|add)\w*\(\s*["']$/i;
const TYPED = /^\??\s*:\s*(bool|boolean|str|string|int|number|[iuf]\d\d|(?!True|False|None)[A-Z]\w*)\b(?![.(:])/;
const SIDE = 60;
const MOST_LINES_UP = 400;

/** A name in a line, with what stands on each side of it. */
interface Hit {
  at: number;
  before: string;
  word: string;
  after: string;
}

export interface Source {
  lines: Line[];
  /** Whether the file has to do with a method that the change reaches. */
  isRelated: boolean;
  /** The names of the protocol's types. */
  definitions: ReadonlySet<string>;
}

/** The numbers of the lines that name the field or the value of a change, in a way that can meet it. */
export function placesIn(source: Source, change: Change, clue: Clue): number[] {
  const prefix = clue.what === "value" ? spellings(clue.definition) : "get|set|with";
  const pattern = new RegExp(`(?<!\\w)(?:(?:${prefix})_?)?${spellings(clue.name)}(?!\\w)`, "gi");
  return source.lines.flatMap(({ code }, at) => {
    for (const { 0: word, index } of code.matchAll(pattern)) {
      const end = index + word.length;
      const hit = {
        at,
        word,
        before: code.slice(Math.max(0, index - SIDE), index),
        after: code.slice(end, end + SIDE),
      };
      if (clue.what === "value" ? isValue(source, hit, clue) : isField(source, hit, change, clue)) return at + 1;
    }
    return [];
  });
}

/** Whether these lines hold a name, also as part of a longer one. */
export function hasName(lines: Line[], name: string | undefined): boolean {
  const pattern = new RegExp(spellings(name ?? ""), "i");
  return lines.some(({ code }) => pattern.test(code));
}

const around = (lines: Line[], at: number, up: number, down: number): Line[] =>
  lines.slice(Math.max(0, at - up), at + down + 1);
const isQuoted = ({ before, after }: Hit): boolean => /["'`]$/.test(before) && /^\\*["'`]/.test(after);

function isValue({ lines, isRelated }: Source, hit: Hit, { name, definition, holder }: Clue): boolean {
  const owners = `${spellings(definition)}|${spellings(holder ?? "")}`;
  // As in ReviewDelivery::Detached, ReviewDeliveryDetached and `delivery: detached`.
  if (new RegExp(`(${owners})(_?|["']?\\s*[:=.]+\\s*[.:]?)${spellings(name)}$`, "i").test(hit.before + hit.word))
    return true;
  if (ownerOf(lines, hit)?.endsWith(definition)) return true;
  if (!isQuoted(hit) || hit.word !== name) return false;
  if (hasName(around(lines, hit.at, 3, 1), holder)) return true;
  const isOfAnotherKey = /\w\\*["']?\s*:\s*\\*["']$/.test(hit.before) && !hasName(lines, holder);
  return isRelated && !isOfAnotherKey;
}

function isField(source: Source, hit: Hit, { direction }: Change, { name, definition, tag }: Clue): boolean {
  const { lines, isRelated, definitions } = source;
  // A word such as "url" says little, unless its variant is named close by.
  if (tag && wordsOf(name).length === 1) {
    const pattern = new RegExp(`(["':.]|^\\s*|case )${spellings(tag)}\\b(?![./])`, "i");
    const reach = wordsOf(tag).length > 1 ? 25 : 6;
    if (!around(lines, hit.at, reach, 2).some(({ code }) => pattern.test(code))) return false;
  }
  const role = roleOf(hit);
  const owner = ownerOf(lines, hit);
  if (owner && definitions.has(owner)) return owner === definition;
  if (owner?.endsWith(definition) && (isRelated || /^(Codex|AppServer)/.test(owner))) return true;
  return isRelated && (role === "either" || role === (direction === "client-sent" ? "write" : "read"));
}

/** What a line does with a field. Nothing, if the name is only a variable's. */
function roleOf(hit: Hit): "read" | "write" | "either" | undefined {
  const { before, word, after } = hit;
  const isAssigned = /^["']?\]?\s*=(?![=>])/.test(after);
  if (SETTER.test(before)) return "write";
  if (ACCESS.test(before)) return isAssigned || /^\([^)]/.test(after) ? "write" : "read";
  if (TYPED.test(after)) return "either";
  if (/^\\*["']?\s*(:(?![:=])|=>)/.test(after)) return "write";
  if (isQuoted(hit) || /:"$/.test(before)) return "either";
  // A keyword argument, or a member in an initializer.
  if (isAssigned) return after.startsWith("=") || /^[A-Z][a-z]/.test(word) ? "write" : undefined;
  return /(^|[{,])\s*$/.test(before) && /^\s*([,}]|$)/.test(after) ? "either" : undefined;
}

/** The type that has the name as a member of its own, going by indentation. */
function ownerOf(lines: Line[], { at, before }: Hit): string | undefined {
  const inline = DECLARATION.exec(before)?.[1];
  if (inline || /^\s*[^\s#@[].*\(/.test(before)) return inline;
  const depth = lines[at]?.code.search(/\S/) ?? 0;
  const parent = around(lines, at, MOST_LINES_UP, 0).findLast(({ code }) => {
    const indent = code.search(/[^\s{]/);
    return indent >= 0 && indent < depth;
  });
  return DECLARATION.exec(parent?.code ?? "")?.[1];
}
