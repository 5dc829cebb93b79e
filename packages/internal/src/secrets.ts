const SECRET_NAME = /key|token|secret|passw|credential|authorization|cookie/i;
const SECRET_SHAPES = [
  /\b(?:sk-|gh[pousr]_|github_pat_|xox[a-z]-|AKIA)[\w-]{8,}/g,
  /\beyJ[\w-]{8,}\.[\w.-]{8,}/g,
  /(?<=\bBearer )[\w.~+/=-]{8,}/gi,
  /(?<=:\/\/[^\s/:@]{0,100}:)[^\s/@]{1,200}(?=@)/g,
  /(?<=(?:api[_-]?key|token|secret|password)\\?["']? ?[=:] ?\\?["']?)[^\s"'\\,&;]{4,}/gi,
];
// These options hold no settings of ours, and may refer to themselves.
const HOSTS_OWN = ["logger", "tracer"];
// A shorter value, such as "1" or "true", would blank out ordinary text.
const SHORTEST_SECRET = 8;

export const REDACTED = "[redacted]";
export type Redact = (text: string) => string;

/** Hides text that looks like a credential, and any value that sits under a telling name in `sources`. */
export function redactor(...sources: unknown[]): Redact {
  const known = new Set(sources.flatMap((source) => secretsIn(source, false)));
  return (text) => SECRET_SHAPES.reduce((rest, shape) => rest.replace(shape, REDACTED), hide(text, known));
}

/** Whether a text holds something that looks like a credential, or names one. */
export const looksSecret = (text: string): boolean =>
  SECRET_NAME.test(text) || SECRET_SHAPES.some((shape) => text.search(shape) >= 0);

export interface HideOptions {
  /** Leaves a short value alone inside a longer word or number. */
  wholeWords?: boolean;
  /** Cuts the text after this many characters, without leaving the start of a value behind. */
  upTo?: number;
}

/** Replaces each of the values in one pass, so that none is looked for in what has replaced another. */
export function hide(text: string, values: Iterable<string>, options: HideOptions = {}): string {
  const { wholeWords = false, upTo = text.length } = options;
  // By the place where something hidden starts: where it ends.
  const ends = new Map<number, number>();
  for (const value of [REDACTED, ...values].filter(Boolean)) {
    const head = text.slice(0, upTo + value.length - 1);
    for (let at = head.indexOf(value); at >= 0; ) {
      const end = at + value.length;
      const hidden = !(wholeWords && isPartOfWord(text, at, end));
      if (hidden) ends.set(at, Math.max(end, ends.get(at) ?? 0));
      at = head.indexOf(value, hidden ? end : at + 1);
    }
  }
  let [shown, done] = ["", 0];
  for (const [start, end] of [...ends].sort(([a], [b]) => a - b)) {
    if (start >= done) shown += text.slice(done, start) + REDACTED;
    done = Math.max(done, end);
  }
  return shown + text.slice(done, upTo) + (text.length > Math.max(done, upTo) ? "…" : "");
}

// Scripts without case, such as Chinese, put no spaces between words.
const JOINED = /^[\p{LC}\p{N}][\p{LC}\p{N}\p{M}]$/u;

function isPartOfWord(text: string, start: number, end: number): boolean {
  const joinsAt = (at: number): boolean => at > 0 && JOINED.test(text.slice(at - 1, at + 1));
  // In JSON, the n of a line break is no letter.
  const afterEscape = /^\\[nrt]$/.test(text.slice(Math.max(0, start - 2), start));
  const couldBeWord = end - start < SHORTEST_SECRET || /^\p{L}{1,15}$/u.test(text.slice(start, end));
  return couldBeWord && ((joinsAt(start) && !afterEscape) || joinsAt(end));
}

const redactAll: Redact = () => REDACTED;

/** A copy of a JSON value with each string redacted. With `byName`, all under a telling name goes whole. */
export function redactDeep<Value>(value: Value, redact: Redact, byName = false): Value {
  if (typeof value === "string") return redact(value) as Value;
  // A PIN may be passed on as a number. Under a telling name, a number is a count of tokens.
  if (typeof value === "number" && redact !== redactAll && redact(String(value)) === REDACTED) return REDACTED as Value;
  if (Array.isArray(value)) return value.map((inner) => redactDeep(inner, redact, byName)) as Value;
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([name, inner]) => [
    redact === redactAll ? name : redact(name),
    redactDeep(inner, byName && SECRET_NAME.test(name) ? redactAll : redact, byName),
  ]);
  return Object.fromEntries(entries);
}

function secretsIn(value: unknown, secret: boolean): string[] {
  if (typeof value === "string") return secret && value.length >= SHORTEST_SECRET ? [value] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, inner]) =>
    HOSTS_OWN.includes(name) && typeof inner === "object" ? [] : secretsIn(inner, secret || SECRET_NAME.test(name)),
  );
}
