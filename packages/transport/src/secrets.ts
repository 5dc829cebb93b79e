const SECRET_NAME = /key|token|secret|passw|credential|authorization|cookie/i;
const SECRET_SHAPES = [
  /\b(?:sk-|gh[pousr]_|github_pat_|xox[a-z]-|AKIA)[\w-]{8,}/g,
  /\beyJ[\w-]{8,}\.[\w.-]{8,}/g,
  /(?<=\bBearer )[\w.~+/=-]{8,}/gi,
  /(?<=:\/\/[^\s/:@]{0,100}:)[^\s/@]{1,200}(?=@)/g,
  /(?<=(?:api[_-]?key|token|secret|password)\\?["']? ?[=:] ?\\?["']?)[^\s"'\\,&;]{4,}/gi,
];
// A shorter value, such as "1" or "true", would blank out ordinary text.
const SHORTEST_SECRET = 8;

export const REDACTED = "[redacted]";
export type Redact = (text: string) => string;

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** Hides text that looks like a credential, and any value that sits under a telling name in `sources`. */
export function redactor(...sources: unknown[]): Redact {
  const known = [...new Set(sources.flatMap((source) => secretsIn(source, false)))].sort((a, b) => b.length - a.length);
  return (text) => {
    const withoutKnown = known.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
    return SECRET_SHAPES.reduce((rest, shape) => rest.replace(shape, REDACTED), withoutKnown);
  };
}

function secretsIn(value: unknown, secret: boolean): string[] {
  if (typeof value === "string") return secret && value.length >= SHORTEST_SECRET ? [value] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, inner]) => secretsIn(inner, secret || isSecretName(name)));
}
